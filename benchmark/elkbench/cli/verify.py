"""`elkbench verify`: checking the leaderboard's entries."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from elkbench.cli.options import Address, BoardFolder, Device, EngineChoice, Workers
from elkbench.cli.output import Json, emit
from elkbench.common.schema import lookup
from elkbench.errors import InputError, redacted
from elkbench.runner.pools import Engine

if TYPE_CHECKING:
    from elkbench.results.store import Entry

app = typer.Typer()


@app.command()
def verify(
    names: Annotated[list[str] | None, typer.Argument(help="Entries, as NAME or TRACK/NAME. Default: all.")] = None,
    folder: BoardFolder = None,
    suites: Annotated[
        list[str] | None, typer.Option("--suite", help="The file of a suite of your own. Repeatable.")
    ] = None,
    base: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The board before a pull request, which may only add entries or change its own."
        ),
    ] = None,
    sender: Annotated[str | None, typer.Option(metavar="LOGIN", help="With --base: who sent the pull request.")] = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Also run each entry's code, and mark those that hold.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Rerun, and also on newly trained models or organisms.")
    ] = False,
    count: Annotated[
        int,
        typer.Option(min=1, max=1000, help="With --fresh: organisms of each family, and the most models of each rung."),
    ] = 4,
    families: Annotated[
        list[str] | None,
        typer.Option("--family", metavar="NAME_OR_FILE", help="With --fresh: the recipe of a family of your own."),
    ] = None,
    device: Device = "auto",
    engine: EngineChoice = "local",
    address: Address = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Score every entry again from its stored predictions, with no model and none of its code."""
    from elkbench.board.folders import Board
    from elkbench.board.text import plain
    from elkbench.common.progress import progress
    from elkbench.entries.changes import change_faults
    from elkbench.entries.rerunning import Rerunner
    from elkbench.entries.rescoring import Rescorer
    from elkbench.results.model import Rerun
    from elkbench.results.store import mark_entry
    from elkbench.runner.journal import resumable
    from elkbench.suites.model import load_suite

    if base and (rerun or fresh or names):
        raise InputError("--base checks a whole board and runs no code, so it takes no name, --rerun or --fresh.")
    board = Board.existing(folder)
    entries, damaged = board.read()
    reports: dict[str, dict[str, Any]] = {
        note.partition(": ")[0]: {"faults": [note.partition(": ")[2]]} for note in damaged if not names
    }
    rescorer, chosen = Rescorer(map(load_suite, suites or ())), _named(entries, names) if names else entries
    rerunner = Rerunner(device, Engine(engine, address, workers), count * fresh, families or ())
    with resumable(), progress("Verifying", len(chosen)) as advance:
        for entry in chosen:
            report = reports[str(entry.folder)] = {"faults": rescorer.faults(entry), "rerun": bool(entry.result.rerun)}
            if (rerun or fresh) and not report["faults"]:
                found = rerunner.rerun(entry, rescorer.suite_of(entry.result.suite))
                if entry.folder.is_relative_to(board.own) and found.verdict:
                    mark_entry(entry, found.verdict)
                report |= {"faults": found.faults, "rerun": isinstance(found.verdict or entry.result.rerun, Rerun)}
                report |= {"rerun_score": found.score, "fresh_score": found.fresh_score}
            advance(1)
    for changed, faults in change_faults(entries, Board.existing(base).read()[0], sender).items() if base else ():
        reports.setdefault(str(changed), {"faults": []})["faults"] += faults
    lines = [plain(redacted(f"{entry}: {fault}")) for entry, report in reports.items() for fault in report["faults"]]
    sound = [report for report in reports.values() if not report["faults"]]
    value = [{"entry": entry, "ok": not report["faults"], "rerun": False} | report for entry, report in reports.items()]
    summary = (
        f"{len(sound)} of {len(reports)} entries agree with their {'reruns' if rerun or fresh else 'predictions'}."
    )
    failed = {str(entry.folder) for entry in chosen if entry.result.failed_rerun and not (rerun or fresh)}
    reported = sum(not (report["faults"] or report["rerun"] or entry in failed) for entry, report in reports.items())
    summary += f" {len(failed)} failed a rerun, and are not ranked." * bool(failed)
    emit(as_json, value, *lines, summary + f" {reported} of those are self-reported." * bool(reported))
    if lines:
        raise typer.Exit(1)


def _named(entries: list["Entry"], names: list[str]) -> list["Entry"]:
    known: dict[str, list[Entry]] = {}
    for entry in entries:
        for start in range(len(entry.folder_names)):
            known.setdefault("/".join(entry.folder_names[start:]), []).append(entry)
    return list({entry.folder: entry for name in names for entry in lookup(name, known, "entry")}.values())
