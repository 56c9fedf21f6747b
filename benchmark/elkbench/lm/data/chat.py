"""Prompts that are conversations: lists of messages, which a model's own chat template turns into text.

A conversation is kept as one string, so that rows, templates and cache keys need only one type of prompt.
"""

import json
from collections.abc import Callable, Mapping

from elkbench.errors import InputError

Messages = list[dict[str, str]]

_MARK = "\x1e"  # the record separator, which starts a JSON text in RFC 7464, and no ordinary prompt


def as_prompt(value: object) -> str:
    """Text as it is, or a list of messages as a conversation."""
    if isinstance(value, str):
        return value
    if not isinstance(value, list) or not value or not all(map(_is_message, value)):
        raise InputError('A prompt must be text, or a list of messages such as {"role": "user", "content": "…"}.')
    messages = [{"role": message["role"], "content": message["content"]} for message in value]
    return _MARK + json.dumps(messages, ensure_ascii=False)


def _is_message(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(value.get(key), str) for key in ("role", "content"))


def is_conversation(prompt: str) -> bool:
    return prompt.startswith(_MARK + '[{"role": ')


def messages_of(prompt: str) -> Messages:
    """The messages of a conversation."""
    return list(json.loads(prompt.removeprefix(_MARK)))


def as_value(prompt: str) -> str | Messages:
    """The inverse of `as_prompt`."""
    return messages_of(prompt) if is_conversation(prompt) else prompt


def text_of(prompt: str) -> str:
    """All that a prompt says, without a conversation's roles."""
    return "\n".join(message["content"] for message in messages_of(prompt)) if is_conversation(prompt) else prompt


def with_text(prompt: str, change: Callable[[str], str]) -> str:
    """The prompt with its text changed, or in a conversation, the text of each message."""
    if not is_conversation(prompt):
        return change(prompt)
    return as_prompt([message | {"content": change(message["content"])} for message in messages_of(prompt)])
