"""Finding entries by the names that a user types."""

from pathlib import Path

from elkbench.board.folders import Board
from elkbench.board.ranking import Row, suite_order
from elkbench.board.text import plain
from elkbench.common.progress import stderr
from elkbench.common.schema import lookup
from elkbench.errors import InputError
from elkbench.results.model import Result
from elkbench.results.store import Entry


def find_row(rows: list[Row], name: str, what: str = "entry") -> Row:
    """The entry called NAME, TRACK/NAME or SUITE/TRACK/NAME. A user's own hides a packaged one of the same name."""
    found = _named(rows, name, what)
    leading = min(suite_order(row.result.suite.name) for row in found)
    found = [row for row in found if suite_order(row.result.suite.name) == leading]
    full = list(dict.fromkeys("/".join(_parts(row)) for row in found))
    if len(full) > 1:
        raise InputError(f"Several entries are named {name!r}. Say which: {', '.join(full)}.")
    return max(found, key=lambda row: (row.result.suite.version, bool(row.note)))


def find_pair(
    first: Result | str, second: Result | str, folder: Path | None, suite: str | None
) -> tuple[Entry | Result, Entry | Result]:
    """Each name as its entry, on a suite that has both if there is one. The packaged entries are searched too."""
    if isinstance(first, Result) and isinstance(second, Result):
        return first, second
    rows, damaged = Board.existing(folder).with_packaged().rows(suite)
    for note in damaged:
        stderr.print(f"Damaged entry {plain(note)}")

    def shared_suites(own_first: bool) -> set[str]:
        return _suites_of(first, rows, own_first) & _suites_of(second, rows, own_first)

    shared = shared_suites(own_first=True) or shared_suites(own_first=False)
    candidates = [row for row in rows if row.result.suite.hash in shared] or rows
    a, b = (each if isinstance(each, Result) else find_row(candidates, each).entry for each in (first, second))
    return a, b


def _suites_of(wanted: Result | str, rows: list[Row], own_first: bool) -> set[str]:
    """Their hashes. With `own_first`, those of the user's own entries of that name, if there are any."""
    if isinstance(wanted, Result):
        return {wanted.suite.hash}
    found = _named(rows, wanted, "entry")
    own = [row for row in found if row.note and own_first]
    return {row.result.suite.hash for row in own or found}


def _named(rows: list[Row], name: str, what: str) -> list[Row]:
    known: dict[str, list[Row]] = {}
    for row in rows:
        known.setdefault("/".join(_parts(row)[-1 - name.count("/") :]), []).append(row)
    if not known:
        raise InputError(f"There is no {what} named {name!r}.")
    return lookup(name, known, what)


def _parts(row: Row) -> list[str]:
    return [row.result.suite.name, row.result.track, row.result.name]
