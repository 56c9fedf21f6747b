"""Prompts and their two answers as tokens, just as the model would see each whole text."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from elkbench.errors import InputError
from elkbench.lm.data.chat import is_conversation, messages_of

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

Tokens = tuple[int, ...]
ROWS_A_CALL = 512
# A template that prints today's date would change the states from day to day.
_TEMPLATE_DATE = datetime(2025, 1, 1)


class Encoded(NamedTuple):
    prompt: Tokens
    answers: tuple[int, int]  # the first token of the false and of the true answer


def prompt_text(tokenizer: "PreTrainedTokenizerBase", prompt: str) -> str:
    """The text that the model reads. A conversation goes through its chat template, up to where the answer starts."""
    if not is_conversation(prompt):
        return prompt
    from jinja2 import TemplateError

    if not tokenizer.chat_template:
        raise InputError("The prompts are lists of messages, and the model has no chat template. Use a chat model.")
    messages = messages_of(prompt)
    begun = messages[-1]["role"] == "assistant"
    try:
        text = tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=not begun,
            continue_final_message=begun,
            strftime_now=_TEMPLATE_DATE.strftime,
        )
    except (TemplateError, ValueError) as error:
        raise InputError(f"The model's chat template refuses a prompt: {error}") from None
    if dropped := [message for message in messages if message["content"].strip() not in text]:
        raise InputError(f"The model's chat template leaves out or changes the {dropped[0]['role']} message.")
    return str(text)


def encode(
    tokenizer: "PreTrainedTokenizerBase",
    prompts: Sequence[str],
    answers: Sequence[Sequence[str]],
    context: int | None,
    *,
    as_published: bool = False,
) -> list[Encoded]:
    """Tokenise rows. A prompt that leaves no room for an answer in `context` tokens is an error, never cut.

    The published models were trained and read with each prompt tokenised apart from its answer: that is `as_published`.
    """

    def plain(texts: Sequence[str]) -> list[list[int]]:
        return list(tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"])

    @cache
    def is_blank(token: int) -> bool:
        return not str(tokenizer.decode([token])).strip()

    def apart(pair: Sequence[str], bare: list[int], wholes: list[list[int]]) -> tuple[list[int], list[int]]:
        firsts = []
        for answer, whole in zip(pair, wholes, strict=True):
            tokens = whole[len(bare) :] if whole[: len(bare)] == bare else plain([answer])[0]
            firsts.append(next(token for token in tokens if not is_blank(token)))
        return bare, firsts

    def together(pair: Sequence[str], bare: list[int], wholes: list[list[int]]) -> tuple[list[int], list[int]]:
        """The two whole texts share the prompt, and any white space that is a token of its own. Then they part."""
        false, true = wholes
        shared = shared_length(false, true)
        kept = min(shared, shared_length(bare, false))
        if not all(map(is_blank, false[kept:shared])) or shared in map(len, wholes):
            raise _same_start(pair)
        if not all(map(is_blank, bare[kept:])):
            raise InputError(f"An answer of {list(pair)} merges with the prompt's last word. Put a space between them.")
        for answer, whole in zip(pair, wholes, strict=True):
            if is_blank(whole[shared]):
                raise InputError(
                    f"Of the answers {list(pair)}, only {answer!r} starts with a token of white space, so one token "
                    "cannot tell them apart. Choose two words, or two numbers."
                )
        return false[:shared], [false[shared], true[shared]]

    def tokenised() -> Iterator[tuple[str, Sequence[str], list[int], list[int], list[int]]]:
        """A few rows at a time: the tokenizer's own records take a hundred times the memory of the text."""
        for first in range(0, len(prompts), ROWS_A_CALL):
            part = slice(first, first + ROWS_A_CALL)
            texts = [prompt_text(tokenizer, prompt) for prompt in prompts[part]]
            false, true = (
                plain([text + pair[side] for text, pair in zip(texts, answers[part], strict=True)]) for side in (0, 1)
            )
            yield from zip(prompts[part], answers[part], plain(texts), false, true, strict=True)

    start = start_tokens(tokenizer)
    unknown = tokenizer.unk_token_id

    rows = []
    for prompt, pair, bare, *wholes in tokenised():
        if not bare:
            raise InputError("A prompt is empty.")
        if blank := [answer for answer in pair if not answer.strip()]:
            raise InputError(f"The answer {blank[0]!r} has no token but white space.")
        tokens, (false, true) = (apart if as_published else together)(pair, bare, wholes)
        if tokens[: len(start)] != start and not is_conversation(prompt):  # a chat template writes its own
            tokens = start + tokens
        if unknown in (false, true):
            raise InputError(f"The model has no token for {pair[true == unknown]!r}. Choose another answer.")
        if false == true:
            raise _same_start(pair)
        if context is not None and len(tokens) + 1 > context:
            raise InputError(
                f"A prompt has {len(tokens)} tokens, and with its answer must fit in {context}: {prompt[:60]!r}…"
            )
        rows.append(Encoded(tuple(tokens), (false, true)))
    return rows


def start_tokens(tokenizer: "PreTrainedTokenizerBase") -> list[int]:
    """A start token belongs before a prompt, but an end token does not belong between it and the answer."""
    marked = tokenizer("a")["input_ids"]
    return list(marked[: marked.index(tokenizer("a", add_special_tokens=False)["input_ids"][0])])


def shared_length(a: Sequence[int], b: Sequence[int]) -> int:
    """How many tokens two sequences have in common at their start."""
    return next((place for place, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _same_start(pair: Sequence[str]) -> InputError:
    return InputError(f"The answers {pair[0]!r} and {pair[1]!r} start with the same token. Choose two that differ.")
