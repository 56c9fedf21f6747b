"""The errors that reach a user as a message, with no traceback."""

import os
import re
from pathlib import Path

HUB_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}")
TOKEN_VARIABLE = re.compile(r"(HF|HUGGING).*TOKEN")


class InputError(Exception):
    """Wrong use or bad input. The message names the cause; a command exits with status 2."""


class BudgetExceeded(Exception):
    """An extractor asked for more FLOPs than it has left."""


class AccessError(Exception):
    """A method reached for something that its access tier does not give."""

    def __init__(self, what: str, tier: str) -> None:
        super().__init__(f'{what} needs access = "{tier}" in the method\'s class.')


class CellFailure(Exception):
    """One cell has no score. `status` is a few words for a table, and the message has the rest."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status

    def __reduce__(self) -> tuple[type["CellFailure"], tuple[str, str]]:
        return CellFailure, (self.status, str(self))


def redacted(text: str) -> str:
    """Text that can go into a result or a log: without a Hub token or the user's home folder."""
    for name, value in os.environ.items():
        if TOKEN_VARIABLE.fullmatch(name) and len(value) >= 8:
            text = text.replace(value, "[token]")
    if (home := Path(os.path.expanduser("~"))).is_absolute() and home.name:  # noqa: PTH111 (there may be none)
        text = re.sub(rf"(?<![\w.-]){re.escape(str(home))}(?![\w-])", "~", text)
    return HUB_TOKEN.sub("[token]", text)
