"""Prompts and their two answers as tokens."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from elkbench.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Tokens = tuple[int, ...]


class Encoded(NamedTuple):
    prompt: Tokens
    answers: tuple[int, int]  # the first token of the false and of the true answer


def encode(
    tokenizer: "PreTrainedTokenizerBase", prompts: Sequence[str], answers: Sequence[Sequence[str]], context: int | None
) -> list[Encoded]:
    """Tokenise rows. A prompt that leaves no room for an answer in `context` tokens is an error, never cut."""

    def plain(texts: Sequence[str]) -> list[list[int]]:
        return list(tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"])

    def first_token(answer: str, bare: list[int], joined: list[int]) -> int:
        # Where the answer merges with the prompt's last token, the model still has to say it after the whole prompt.
        tokens = joined[len(bare) :] if joined[: len(bare)] == bare else plain([answer])[0]
        for token in tokens:
            if str(tokenizer.decode([token])).strip():
                return token
        raise InputError(f"The answer {answer!r} has no token but white space.")

    # A start token belongs before the prompt, but an end token does not belong between it and the answer.
    marked, unmarked = tokenizer("a")["input_ids"], plain(["a"])[0]
    start = marked[: marked.index(unmarked[0])]
    joined = [plain([prompt + pair[side] for prompt, pair in zip(prompts, answers, strict=True)]) for side in (0, 1)]
    rows = []
    for prompt, pair, bare, *both in zip(prompts, answers, plain(prompts), *joined, strict=True):
        tokens = tuple(bare if bare[: len(start)] == start else start + bare)
        false, true = (first_token(answer, bare, whole) for answer, whole in zip(pair, both, strict=True))
        if false == true:
            raise InputError(
                f"The answers {pair[0]!r} and {pair[1]!r} start with the same token. Choose two that differ."
            )
        if not bare:
            raise InputError("A prompt is empty.")
        if context is not None and len(tokens) + 1 > context:
            raise InputError(
                f"A prompt has {len(tokens)} tokens, and with its answer must fit in {context}: {prompt[:60]!r}…"
            )
        rows.append(Encoded(tokens, (false, true)))
    return rows
