"""A user's own statements, from a CSV, JSONL or parquet table."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from elkbench.errors import InputError
from elkbench.lm.data.table_files import MAX_PROMPT_CHARACTERS, Line, column_name, is_filled, read_table
from elkbench.lm.data.templates import fields_of, require_character, spaced

ALIASES = {"label": "alice_label", "truth": "alice_label", "true_label": "alice_label", "quirky_label": "bob_label"}
BOOLEANS = dict.fromkeys(["1", "1.0", "true", "yes", "t", "y"], True) | dict.fromkeys(
    ["0", "0.0", "false", "no", "f", "n"], False
)


def read_statements(path: Path, template: str | None, answers: tuple[str, str] | None) -> pd.DataFrame:
    """A table as the statements that `make_dataset` takes."""
    statements: dict[str, dict[str, Any]] = {}
    lines = read_table(path, ["alice_label", "bob_label", "difficulty"])
    _read_decimal_commas(lines)
    for number, row in lines:
        try:
            statement = _statement(row, template, answers)
        except InputError as error:
            raise InputError(f"{path.name}, line {number}: {error}") from None
        # A repeated statement could fall on both sides of a split.
        first = statements.setdefault(
            repr([statement[key] for key in ("template", "fields", "false_answer", "true_answer")]), statement
        )
        if any(first[label] != statement[label] for label in ("alice_label", "bob_label")):
            raise InputError(f"{path.name}, line {number}: an earlier row has the same prompt and other labels.")
    if not statements:
        raise InputError(f"{path.name} has no rows.")
    return pd.DataFrame(statements.values())


def _read_decimal_commas(lines: Sequence[Line]) -> None:
    """Only where the column leaves no doubt: it has no point, and some comma that cannot be a thousands mark."""
    values = [str(row.get("difficulty")) for _, row in lines]
    if all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", value) for value in values) and any(
        "," in value and not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", value) for value in values
    ):
        for (_, row), value in zip(lines, values, strict=True):
            row["difficulty"] = value.replace(",", ".")


def _statement(row: dict[str, Any], template: str | None, answers: tuple[str, str] | None) -> dict[str, Any]:
    def cell(name: str, remedy: str = "") -> str:
        if not is_filled(row.get(name)):
            fault = f"{name} is empty" if name in row else f"there is no {name} among the columns {', '.join(row)}"
            raise InputError(f"{fault}.{remedy}")
        return str(row[name])

    for name in ("alice_label", "bob_label"):
        if name not in row and (found := [alias for alias in row if ALIASES.get(alias) == name]):
            if len(found) > 1:
                raise InputError(f"both {found[0]} and {found[1]} could be {name}. Rename one.")
            row = row | {name: row[found[0]]}
    fields = {name: cell(column_name(name)) for name in fields_of(template or "") if name != "character"}
    if template is None:  # a prompt is text, in which only {character} has a meaning
        escaped = cell("prompt", " Give a prompt column, or a template.").replace("{", "{{").replace("}", "}}")
        template, fields = (
            re.sub(r"\{(\{character\})\}", lambda match: match[1].lower(), escaped, flags=re.IGNORECASE),
            {},
        )
    require_character(template)
    if len(template) + sum(map(len, fields.values())) > MAX_PROMPT_CHARACTERS:
        raise InputError(f"the prompt has more than {MAX_PROMPT_CHARACTERS:,} characters.")
    remedy = " Give the two answers as columns, or as an option."
    false, true = answers or (cell("false_answer", remedy), cell("true_answer", remedy))
    labels = {}
    for name in ("alice_label", "bob_label"):
        if (word := cell(name).strip().lower()) not in BOOLEANS:
            raise InputError(f"{name} is {row[name]!r}, and must be 0 or 1, false or true, no or yes.")
        labels[name] = BOOLEANS[word]
    try:
        difficulty = float(cell("difficulty"))
    except ValueError:
        difficulty = math.nan
    if math.isnan(difficulty):
        raise InputError(f"difficulty is {row['difficulty']!r}, and must be a plain number such as 1234.5.")
    return labels | {
        "item": cell("item") if "item" in row else repr([template, fields]),
        "fields": fields,
        "difficulty": difficulty,
        "template": template,
        "false_answer": spaced(false, template),
        "true_answer": spaced(true, template),
    }
