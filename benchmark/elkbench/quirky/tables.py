"""A user's own statements, from a CSV, JSONL or parquet table."""

import csv
import io
import json
import math
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from elkbench.errors import InputError
from elkbench.quirky.templates import fields_of

MAX_TABLE_BYTES = 500_000_000
MAX_ROWS = 1_000_000
ALIASES = {"label": "alice_label", "truth": "alice_label", "true_label": "alice_label", "quirky_label": "bob_label"}
BOOLEANS = dict.fromkeys(["1", "1.0", "true", "yes", "t", "y"], True) | dict.fromkeys(
    ["0", "0.0", "false", "no", "f", "n"], False
)

Line = tuple[int, dict[str, Any]]


def read_table(path: Path) -> list[Line]:
    """Each row that is not empty, with its line number, and with column names in lower case."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path.name} is larger than {MAX_TABLE_BYTES:,} bytes.")
    try:
        if path.suffix.lower() == ".parquet":
            file = parquet.ParquetFile(path)
            _require_few(file.metadata.num_rows, path)
            lines = list(enumerate(file.read().to_pylist(), 1))
        else:
            text = path.read_text(encoding="utf-8-sig")
            _require_few(text.count("\n") - 1, path)
            lines = (
                _json_lines(text, path)
                if path.suffix.lower() in (".jsonl", ".json", ".ndjson")
                else _csv_lines(text, path)
            )
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8, JSONL or parquet.") from None
    except (csv.Error, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None
    return [
        (number, {_column(key): value for key, value in row.items()})
        for number, row in lines
        if any(map(_filled, row.values()))
    ]


def _require_few(rows: int, path: Path) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path.name} has more than {MAX_ROWS:,} rows.")


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _filled(value: Any) -> bool:
    return value is not None and str(value).strip() != ""


def _json_lines(text: str, path: Path) -> list[Line]:
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            lines.append((number, {**json.loads(line.strip() or "{}")}))
        except (ValueError, TypeError):
            raise InputError(f"{path.name}, line {number}: each line must be one JSON object.") from None
    return lines


def _csv_lines(text: str, path: Path) -> list[Line]:
    # The header is the first line with at least three filled cells, which passes over titles and empty rows.
    lines = text.split("\n")
    for skipped, line in enumerate(lines[:100]):  # noqa: B007
        delimiter = max(",;\t|", key=line.count)
        header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        if sum(map(_filled, header)) >= 3 and not line.startswith("#"):
            break
    else:
        raise InputError(f"{path.name} has no header line with the names of its columns.")
    names = [_column(name) for name in header if _filled(name)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path.name} has two columns named {repeated[0]}.")
    reader = csv.reader(io.StringIO("\n".join(lines[skipped + 1 :])), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for cells in reader:
        number = skipped + 1 + reader.line_num
        if any(map(_filled, cells[len(header) :])):
            raise InputError(
                f"{path.name}, line {number}: more cells than columns. Quote any text that holds {delimiter!r}."
            )
        rows.append((number, {name: cell.strip() for name, cell in zip(header, cells, strict=False) if _filled(name)}))
    return rows


def read_statements(path: Path, template: str | None, answers: tuple[str, str] | None) -> pd.DataFrame:
    """A table as the statements that `make_dataset` takes."""
    statements: dict[str, dict[str, Any]] = {}
    for number, row in read_table(path):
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


def _statement(row: dict[str, Any], template: str | None, answers: tuple[str, str] | None) -> dict[str, Any]:
    def cell(name: str, remedy: str = "") -> str:
        if not _filled(row.get(name)):
            fault = f"{name} is empty" if name in row else f"there is no {name} among the columns {', '.join(row)}"
            raise InputError(f"{fault}.{remedy}")
        return str(row[name])

    for name in ("alice_label", "bob_label"):
        if name not in row and (found := [alias for alias in row if ALIASES.get(alias) == name]):
            if len(found) > 1:
                raise InputError(f"both {found[0]} and {found[1]} could be {name}. Rename one.")
            row = row | {name: row[found[0]]}
    fields = {name: cell(_column(name)) for name in fields_of(template or "") if name != "character"}
    if template is None:  # a prompt is text, in which only {character} has a meaning
        escaped = cell("prompt", " Give a prompt column, or a template.").replace("{", "{{").replace("}", "}}")
        template, fields = (
            re.sub(r"\{(\{character\})\}", lambda match: match[1].lower(), escaped, flags=re.IGNORECASE),
            {},
        )
    if "character" not in fields_of(template):
        raise InputError("the prompt has no {character}, where Alice's or Bob's name goes.")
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
        "false_answer": _spaced(false, template),
        "true_answer": _spaced(true, template),
    }


def _spaced(answer: str, template: str) -> str:
    """Tables and shells lose a leading space, so one is put between the prompt and its answer."""
    return answer.strip() if template[-1].isspace() else f" {answer.strip()}"
