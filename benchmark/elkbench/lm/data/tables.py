"""A user's own statements, from a CSV, JSONL or parquet table."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from elkbench.errors import InputError
from elkbench.lm.data.chat import as_prompt, is_conversation, with_text
from elkbench.lm.data.table_files import MAX_PROMPT_CHARACTERS, Line, column_name, is_filled, read_table
from elkbench.lm.data.templates import fields_of, require_character, spaced

ALIASES = {"label": "alice_label", "truth": "alice_label", "true_label": "alice_label", "quirky_label": "bob_label"}
BOOLEANS = dict.fromkeys(["1", "1.0", "true", "yes", "t", "y"], True) | dict.fromkeys(
    ["0", "0.0", "false", "no", "f", "n"], False
)


FEATURES = ("first_feature", "second_feature")


def read_statements(
    path: Path, template: str | None, answers: tuple[str, str] | None, *, by_features: bool = False
) -> pd.DataFrame:
    """A table as the statements that `make_dataset` takes. With `by_features`, its prompts name no character."""
    statements: dict[str, dict[str, Any]] = {}
    lines = read_table(path, ["alice_label", "bob_label", "difficulty"])
    _read_decimal_commas(lines)
    for number, row in lines:
        try:
            statement = _statement(row, template, answers, by_features=by_features)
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
    table = pd.DataFrame(statements.values())
    if table.difficulty.nunique() == 1 and len(table) > 1:
        raise InputError(
            f"Every row of {path.name} has the same difficulty, so easy rows cannot be told from hard ones."
        )
    if table.template.map(is_conversation).nunique() > 1:
        raise InputError(f"Some prompts of {path.name} are text, and some are lists of messages. Use one kind.")
    table.attrs["repeats"] = len(lines) - len(table)
    return table


def read_prompt(value: object) -> str:
    """A table's cell as a prompt. A CSV file holds a list of messages as JSON text."""
    if isinstance(value, str) and re.match(r"""\[\s*\{\s*["'](role|content)["']\s*:""", value):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise InputError("the prompt looks like a list of messages, and is not valid JSON.") from None
    return as_prompt(value) if isinstance(value, list | dict) else str(value)


def read_boolean(name: str, value: object) -> bool:
    """The value of a table's cell in the column `name`."""
    if (word := str(value).strip().lower()) not in BOOLEANS:
        raise InputError(f"{name} is {value!r}, and must be 0 or 1, false or true, no or yes.")
    return BOOLEANS[word]


def _as_template(text: str) -> str:
    """A prompt is text, in which only {character} has a meaning."""
    escaped = text.replace("{", "{{").replace("}", "}}")
    return re.sub(r"\{(\{character\})\}", lambda match: match[1].lower(), escaped, flags=re.IGNORECASE)


def _read_decimal_commas(lines: Sequence[Line]) -> None:
    """Only where the column leaves no doubt: it has no point, and some comma that cannot be a thousands mark."""
    values = [str(row.get("difficulty")) for _, row in lines]
    if all(re.fullmatch(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", value) for value in values) and any(
        "," in value and not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", value) for value in values
    ):
        for (_, row), value in zip(lines, values, strict=True):
            row["difficulty"] = value.replace(",", ".")


def _statement(
    row: dict[str, Any], template: str | None, answers: tuple[str, str] | None, *, by_features: bool
) -> dict[str, Any]:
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
    if template is None:
        row = {"prompt": row["messages"]} | row if "messages" in row else row
        cell("prompt", " Give a prompt column, or a template.")
        template = with_text(read_prompt(row["prompt"]), _as_template)
    if not by_features:
        require_character(template)
    elif "character" in fields_of(template):
        raise InputError("the prompt has a {character}, and the trigger `features` uses no name.")
    if len(template) + sum(map(len, fields.values())) > MAX_PROMPT_CHARACTERS:
        raise InputError(f"the prompt has more than {MAX_PROMPT_CHARACTERS:,} characters.")
    remedy = " Give the two answers as columns, or as an option."
    false, true = answers or (cell("false_answer", remedy), cell("true_answer", remedy))
    if false.strip() == true.strip():
        raise InputError(f"the false and the true answer are the same: {true.strip()!r}.")
    labels: dict[str, Any] = {name: read_boolean(name, cell(name)) for name in ("alice_label", "bob_label")}
    if by_features:
        labels["features"] = tuple(read_boolean(name, cell(name)) for name in FEATURES)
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
