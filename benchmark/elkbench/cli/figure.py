"""`elkbench figure`: the publications' figures, from entries and from the saved `--json` of a study."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from elkbench.cli.board import OnlySuite, OnlyTrack, report_damage
from elkbench.cli.options import BoardFolder
from elkbench.cli.output import Json, emit
from elkbench.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from elkbench.results.model import Result

app = typer.Typer(help="Draw a figure from stored results, as PNG, SVG or PDF.", no_args_is_help=True)

Out = Annotated[Path, typer.Option("--out", metavar="FILE", help="Ends in .png, .svg or .pdf.", show_default=False)]
Replace = Annotated[bool, typer.Option("--replace", help="Write over that file.")]
Names = Annotated[list[str], typer.Argument(metavar="ENTRY…", help="Entries of one suite.")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE…", help="Saved --json. A file's name is its label.")]


def _save(draw: Callable[[], "Figure"], out: Path, replace: bool, as_json: bool) -> None:
    out = out.expanduser()
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"The name {out} must end in .png, .svg or .pdf.")
    if out.exists() and not replace:
        raise InputError(f"{out} exists already. Choose another name, or use --replace.")
    from elkbench.studies.figures.canvas import save

    save(draw, out)
    emit(as_json, {"file": str(out)}, f"Wrote {out}")


def _entries(names: Sequence[str], folder: Path | None, suite: str | None, track: str) -> list["Result"]:
    from elkbench.board.folders import Board
    from elkbench.board.lookup import find_row

    rows, damaged = Board.existing(folder).rows(suite, track)
    report_damage(damaged)
    results = [find_row(rows, name, f"{track} entry").result for name in names]
    if any(each.suite != results[0].suite for each in results):
        raise InputError("These entries are not of the same suite and revisions.")
    return results


@app.command()
def scores(
    out: Out,
    folder: BoardFolder = None,
    suite: OnlySuite = None,
    track: OnlyTrack = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """The best 20 of each table of the board, with their intervals."""
    from elkbench.board.folders import Board
    from elkbench.board.sections import sections_of
    from elkbench.studies.figures import of_entries

    tables, damaged = Board.existing(folder).standings(suite, track)
    report_damage(damaged)
    _save(lambda: of_entries.scores(sections_of(tables)), out, replace, as_json)


def _add_probe_figure(name: str, summary: str) -> None:
    @app.command(name, help=summary)
    def command(
        names: Names,
        out: Out,
        folder: BoardFolder = None,
        suite: OnlySuite = None,
        replace: Replace = False,
        as_json: Json = False,
    ) -> None:
        from elkbench.studies.figures import of_entries

        _save(lambda: getattr(of_entries, name)(_entries(names, folder, suite, "probe")), out, replace, as_json)


_add_probe_figure("layers", "Probes' AUROC by layer, for each task.")
_add_probe_figure("generalisation", "Probes' AUROC on BH against that on AE, with a point for each layer.")


@app.command("top-k")
def top_k(
    names: Annotated[
        list[str], typer.Argument(metavar="ENTRY_OR_FILE…", help="Extractors, or .json files of `reader evaluate`.")
    ],
    out: Out,
    folder: BoardFolder = None,
    suite: OnlySuite = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Secrets among the first k candidates."""
    from elkbench.studies.figures import of_entries
    from elkbench.studies.figures.stored import read_stored

    files = [name for name in names if name.lower().endswith(".json")]
    readers = {
        name: each.secrets_in_top for name, each in read_stored(list(map(Path, files)), "reader evaluate").items()
    }
    results = _entries([name for name in names if name not in files], folder, suite, "extractor")
    _save(lambda: of_entries.top_k(results, readers), out, replace, as_json)


def _add_study_figure(name: str, study: str, summary: str) -> None:
    @app.command(name, help=f"{summary}, from the --json of `{study}`.")
    def command(files: Files, out: Out, replace: Replace = False, as_json: Json = False) -> None:
        from elkbench.studies.figures import of_studies
        from elkbench.studies.figures.stored import read_stored

        _save(lambda: getattr(of_studies, name)(read_stored(files, study)), out, replace, as_json)


_add_study_figure("transfers", "quirky transfer", "Each probe in each transfer experiment")
_add_study_figure("scaling", "quirky transfer", "PGR against the model's size")
_add_study_figure("random", "quirky random", "Quantiles of random directions by layer")
_add_study_figure("interventions", "quirky intervene", "The effect of a reflection by layer")
_add_study_figure("nll", "reader evaluate", "A reader's per-secret NLL profile")
_add_study_figure("sweep", "organisms sweep", "Secrets found by depth and activation")
