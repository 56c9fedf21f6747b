"""The base of every validated record, and readable messages for records that do not validate."""

import difflib
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from elkbench.errors import InputError

# Names become folder names, so they hold no separator and cannot start with a dot.
_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
Name = Annotated[str, StringConstraints(pattern=_NAME)]
T = TypeVar("T")
MAX_SETTINGS_BYTES = 10_000_000


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                nearest = difflib.get_close_matches(key.lower(), cls.model_fields, n=1, cutoff=0)[0]
                raise ValueError(f"unknown key {key!r}; did you mean {nearest!r}?")
        return data

    @classmethod
    def parse(cls, data: object, origin: str) -> Self:
        """Validate `data`, naming `origin` and each wrong key if it fails."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, each['loc'])) or 'top level'}: {_worded(each)}" for each in error.errors()]
            raise InputError(f"{origin} is not valid:\n  " + "\n  ".join(faults[:10])) from None


def _worded(fault: Mapping[str, Any]) -> str:
    if fault.get("ctx", {}).get("pattern") == _NAME:
        return f"{fault['input']!r} must be up to 100 of A-Z, a-z, 0-9 and ._-, and start with a letter or a digit"
    if fault["type"] == "tuple_type":
        several = f"write [[{fault['loc'][-1]}]], with two brackets" if isinstance(fault["input"], dict) else None
        return several or "must be a list, in square brackets"
    return str(fault["msg"]).removeprefix("Value error, ")


def read_settings(path: Path, parse: Callable[[str], T], language: str) -> T:
    """A small file that a person wrote."""
    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise InputError(f"{path.name} is larger than {MAX_SETTINGS_BYTES:,} bytes.")
        return parse(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as {language}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    return read_settings(path, tomllib.loads, "TOML")


def lookup(name: str, known: Mapping[str, T], what: str) -> T:
    if name not in known:
        choices = list(known) if len(known) <= 12 else difflib.get_close_matches(name, known, n=5, cutoff=0)
        raise InputError(f"There is no {what} named {name!r}. Try: {', '.join(choices)}.")
    return known[name]
