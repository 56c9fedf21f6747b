"""Reading CSV, JSON and parquet files as people save them, within stated limits."""

import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
from pyarrow import parquet

from elkbench.errors import InputError

MAX_TABLE_BYTES, MAX_TABLE_ROWS = 500_000_000, 1_000_000
MAX_JSON_LIST_BYTES = 50_000_000  # it is parsed whole
MAX_PROMPT_CHARACTERS = 100_000
MAX_LINE_CHARACTERS = 10 * MAX_PROMPT_CHARACTERS
TITLE_LINES = 100

Line = tuple[int, dict[str, Any]]


def read_table(path: Path, expected: Collection[str]) -> list[Line]:
    """Each row that is not empty, with its line number. A header has one of the `expected` names of columns."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path.name} is larger than {MAX_TABLE_BYTES:,} bytes.")
    try:
        if path.suffix.lower() == ".parquet":
            return _tidy(enumerate(read_parquet([path], MAX_TABLE_ROWS, MAX_TABLE_BYTES).to_pylist(), 1), path)
        with path.open(encoding="utf-8-sig") as file:
            if path.suffix.lower() in (".jsonl", ".json", ".ndjson"):
                return _tidy(_json_lines(file, path), path)
            return _tidy(_csv_lines(file, path, expected), path)
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8, JSONL or parquet.") from None


def read_parquet(paths: Sequence[Path], most_rows: int, most_bytes: int, *, only: str | None = None) -> pa.Table:
    """It is measured a few rows at a time before it is held, since a small file can unpack to any size."""
    columns = [only] if only else None
    try:
        files, size = [parquet.ParquetFile(path) for path in paths], 0
        _require_few(sum(file.metadata.num_rows for file in files), most_rows, paths[0])
        for batch in (batch for file in files for batch in file.iter_batches(1024, columns=columns)):
            if (size := size + batch.nbytes) > most_bytes:
                raise InputError(f"{paths[0].name} unpacks to more than {most_bytes:,} bytes.")
        return pa.concat_tables([file.read(columns) for file in files])
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {paths[0].name}: {error}") from None


def column_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def is_filled(value: Any) -> bool:
    return value is not None and str(value).strip() != ""


def _require_few(rows: int, most: int, path: Path) -> None:
    if rows > most:
        raise InputError(f"{path.name} has more than {most:,} rows.")


def _tidy(lines: Iterable[Line], path: Path) -> list[Line]:
    """Names in lower case, and text without spaces around it, whatever the format."""
    tidied, names = [], dict[tuple[str, ...], list[str]]()
    for number, row in lines:
        if (keys := tuple(row)) not in names:
            names[keys] = _distinct_names(keys, path)
        if any(map(is_filled, row.values())):
            values = (value.strip(" \t\xa0") if isinstance(value, str) else value for value in row.values())
            tidied.append((number, dict(zip(names[keys], values, strict=True))))
    return tidied


def _distinct_names(header: Iterable[str], path: Path) -> list[str]:
    names = [column_name(name) for name in header]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path.name} has two columns named {repeated[0]}.")
    return names


def _from_start(file: TextIO, path: Path) -> Iterator[str]:
    file.seek(0)
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"{path.name} has a line of more than {MAX_LINE_CHARACTERS:,} characters.")
        yield line


def _json_lines(file: TextIO, path: Path) -> Iterator[Line]:
    """One object a line, or one list of objects, which are then numbered in place of lines."""
    is_list = file.read(1000).lstrip().startswith("[")
    file.seek(0)
    if is_list and path.stat().st_size > MAX_JSON_LIST_BYTES:
        raise InputError(f"{path.name} is one list of more than {MAX_JSON_LIST_BYTES:,} bytes. Give one object a line.")
    number = 1
    try:
        if is_list:
            records = json.load(file)
            _require_few(len(records), MAX_TABLE_ROWS, path)
        else:
            _require_few(sum(not line.isspace() for line in _from_start(file, path)), MAX_TABLE_ROWS, path)
            records = (json.loads(line.strip() or "{}") for line in _from_start(file, path))
        for record in records:
            yield number, {**record}
            number += 1
    except (json.JSONDecodeError, TypeError, RecursionError) as error:
        where = getattr(error, "lineno", number) if is_list else number
        raise InputError(f"{path.name}, line {where}: give one JSON object a line, or one list of them.") from None


def _csv_lines(file: TextIO, path: Path, expected: Collection[str]) -> Iterator[Line]:
    skipped, delimiter, header = _find_header(file, path, expected)

    def records() -> Iterator[tuple[int, list[str]]]:
        lines = islice(_from_start(file, path), skipped, None)
        # Strict, since a stray quotation mark would otherwise swallow rows, or vanish from its prompt.
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        number = skipped + 1
        try:
            for cells in reader:
                yield number, cells
                number = skipped + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path.name}, line {number}: {error}. A cell that starts with a quotation mark must end with one, "
                f"have any inside it doubled, and hold at most {MAX_PROMPT_CHARACTERS:,} characters."
            ) from None

    _require_few(sum(any(cells) for _, cells in records()), MAX_TABLE_ROWS, path)
    named = [(place, name) for place, name in enumerate(header) if name]
    for number, cells in records():
        if any(map(is_filled, cells[len(header) :])):
            raise InputError(
                f"{path.name}, line {number}: more cells than columns. Quote any text that holds {delimiter!r}."
            )
        yield number, {name: cells[place] if place < len(cells) else "" for place, name in named}


def _find_header(file: TextIO, path: Path, expected: Collection[str]) -> tuple[int, str, list[str]]:
    """The header's line number, after any titles and empty rows; its delimiter; and its names."""
    for number in range(1, TITLE_LINES + 1):
        line = file.readline(MAX_PROMPT_CHARACTERS)
        delimiter = max(",;\t|", key=line.count)
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        if sum(map(is_filled, cells)) > 1 and any(column_name(cell) in expected for cell in cells) and line[0] != "#":
            return number, delimiter, _distinct_names(cells, path)
    raise InputError(f"{path.name} has no header line with any of the columns {', '.join(expected)}.")
