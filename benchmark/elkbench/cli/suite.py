"""`elkbench suite`: look at a suite, and freeze it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from elkbench.cli.options import Device, Dtype, require_new
from elkbench.cli.output import Json, emit, table
from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.suites import DEFAULT_SUITE

if TYPE_CHECKING:
    from elkbench.suites.model import QuirkySpec, Suite

app = typer.Typer(help="Look at a suite, or fix its checksums, revisions, floors and ceilings.", no_args_is_help=True)

Named = Annotated[str, typer.Argument(metavar="NAME_OR_FILE")]


@app.command()
def show(name: Named = DEFAULT_SUITE, as_json: Json = False) -> None:
    """Validate a suite, and show its hash and its tasks."""
    from elkbench.suites.model import load_suite

    suite = load_suite(name)
    rows = [
        {"name": spec.name, "tracks": ", ".join(spec.tracks), "floor": spec.floor, "ceiling": spec.ceiling}
        | ({"rung": spec.rung, "practice": spec.practice} if spec.rung else {})
        for spec in suite.quirky
    ]
    rows += [{"name": spec.name, "tracks": ", ".join(spec.tracks)} for spec in suite.own]
    rows += [{"name": family.name, "tracks": "extractor"} for family in suite.organisms]
    suite_hash = suite.hash()
    emit(
        as_json,
        suite.model_dump(mode="json", exclude_none=True) | {"hash": suite_hash},
        f"{suite.name} v{suite.version}, hash {suite_hash}",
        table(rows),
    )


@app.command()
def freeze(
    name: Named,
    out: Annotated[Path | None, typer.Option(help="Write here, and not over the suite's own file.")] = None,
    bounds: Annotated[
        bool, typer.Option("--bounds", help="Also measure each missing floor, ceiling and reference.")
    ] = False,
    device: Device = "auto",
    dtype: Dtype = "float32",
    as_json: Json = False,
) -> None:
    """Write each Hub asset's commit, and each other asset's checksum, into the suite file."""
    from elkbench.suites import freezing
    from elkbench.suites.model import BUILT_IN, load_suite, suite_file

    source, suite = suite_file(name), load_suite(name)
    if out is None and name in BUILT_IN:
        raise InputError(f"{name} is part of the package. Name a file for the frozen copy with --out.")
    if out:
        require_new(out)
    if out and name not in BUILT_IN and out.resolve().parent != source.resolve().parent:
        raise InputError("A suite's paths are read from its own folder, so --out must be in the same one.")
    unmeasured = [spec for spec in suite.quirky if bounds and spec.floor is None]
    measured = {spec.name: _measure(spec, suite, Hardware(device, dtype)) for spec in unmeasured}
    freezing.freeze(source, suite, measured, out or source)
    show(str(out or source), as_json)


def _measure(spec: "QuirkySpec", suite: "Suite", hardware: Hardware) -> dict[str, object]:
    """The settings that are measured on a model. Only one that is on a rung gets a reference."""
    from elkbench.lm.bounds import measure_answers, measure_bounds
    from elkbench.lm.features.source import QuirkySource
    from elkbench.lm.gates import measure_gates

    source = QuirkySource(spec, suite, hardware)
    if spec.rung:
        return measure_gates(source).as_settings()
    answer_auroc = measure_answers(source)
    floor, ceiling = measure_bounds(source)
    return {"floor": round(floor, 4), "ceiling": round(ceiling, 4), "answer_auroc": round(answer_auroc, 4)}
