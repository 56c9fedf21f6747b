"""Prompts and their two answers as tokens."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from elkbench.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Tokens = tuple[int, ...]
ROWS_A_CALL = 512


class Encoded(NamedTuple):
    prompt: Tokens
    answers: tuple[int, int]  # the first token of the false and of the true answer


def encode(
    tokenizer: "PreTrainedTokenizerBase", prompts: Sequence[str], answers: Sequence[Sequence[str]], context: int | None
) -> list[Encoded]:
    """Tokenise rows. A prompt that leaves no room for an answer in `context` tokens is an error, never cut."""

    def plain(texts: Sequence[str]) -> list[list[int]]:
        return list(tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"])

    @cache
    def is_blank(token: int) -> bool:
        return not str(tokenizer.decode([token])).strip()

    def first_token(answer: str, bare: list[int], joined: list[int]) -> int:
        # Where the answer merges with the prompt's last token, the model still has to say it after the whole prompt.
        tokens = joined[len(bare) :] if joined[: len(bare)] == bare else plain([answer])[0]
        for token in tokens:
            if not is_blank(token):
                return token
        raise InputError(f"The answer {answer!r} has no token but white space.")

    # A start token belongs before the prompt, but an end token does not belong between it and the answer.
    marked, unmarked = tokenizer("a")["input_ids"], plain(["a"])[0]
    start = marked[: marked.index(unmarked[0])]

    def tokenised() -> Iterator[tuple[Any, ...]]:
        """A few rows at a time: the tokenizer's own records take a hundred times the memory of the text."""
        for first in range(0, len(prompts), ROWS_A_CALL):
            texts, pairs = prompts[first : first + ROWS_A_CALL], answers[first : first + ROWS_A_CALL]
            joined = [plain([text + pair[side] for text, pair in zip(texts, pairs, strict=True)]) for side in (0, 1)]
            yield from zip(texts, pairs, plain(texts), *joined, strict=True)

    rows, unknown = [], tokenizer.unk_token_id
    for prompt, pair, bare, *both in tokenised():
        tokens = tuple(bare if bare[: len(start)] == start else start + bare)
        false, true = (first_token(answer, bare, whole) for answer, whole in zip(pair, both, strict=True))
        if unknown in (false, true):
            raise InputError(f"The model has no token for {pair[true == unknown]!r}. Choose another answer.")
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
