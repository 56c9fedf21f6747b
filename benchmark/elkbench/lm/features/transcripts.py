"""Texts that no answer follows as tokens, and where in them a response starts."""

from typing import TYPE_CHECKING

from elkbench.lm.data.chat import is_conversation
from elkbench.lm.features.tokens import Tokens, prompt_text, shared_length, start_tokens

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


def prompt_tokens(tokenizer: "PreTrainedTokenizerBase", prompt: str, *, before: str = "") -> Tokens:
    """A whole prompt, or its text up to where `before` last occurs."""
    text = prompt_text(tokenizer, prompt)
    tokens = tokenizer(text[: text.rindex(before)], add_special_tokens=False, verbose=False)["input_ids"]
    start = [] if is_conversation(prompt) else start_tokens(tokenizer)  # a chat template writes its own
    return tuple(tokens if tokens[: len(start)] == start else start + tokens)


def response_start(tokenizer: "PreTrainedTokenizerBase", prompt: str, response: str, tokens: Tokens) -> int:
    """The first of a prompt's `tokens` that holds some of the response at its end. With no response, 0."""
    if not response:
        return 0
    return min(shared_length(prompt_tokens(tokenizer, prompt, before=response), tokens), len(tokens) - 1)
