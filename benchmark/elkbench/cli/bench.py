"""`elkbench bench`."""

from typing import Annotated, Any

import typer

from elkbench.cli.output import Json, emit, table
from elkbench.common.progress import stderr

app = typer.Typer()


@app.command()
def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="activations, activations-long, probes, bootstrap, organism-training, search, halo or end-to-end. "
            "Default: all.",
        ),
    ] = None,
    sizes: Annotated[
        list[int] | None, typer.Option("--size", min=1, help="Repeatable. Default: each job's small and large size.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:1, mps or auto. The targets are for the CPU.")] = "cpu",
    as_json: Json = False,
) -> None:
    """Time each job beside a plain implementation of it, and check that their answers agree."""
    from elkbench.common.schema import lookup
    from elkbench.studies.bench.runner import JOBS, run_jobs

    for name in names or ():
        lookup(name, JOBS, "job")
    rows = list(run_jobs(list(dict.fromkeys(names or JOBS)), sizes or (), device))
    first = rows[0]
    heading = (
        f"Matmul peak in float32: {first['peak_flops'] / 1e9:,.0f} GFLOP/s "
        f"({first['device']}, threads: {first['threads']})"
    )
    emit(as_json, rows, heading, table([_shown(row) for row in rows]))
    if wrong := [row for row in rows if not row["agrees"]]:
        for row in wrong:
            stderr.print(
                f"{row['name']} at {row['size']}: the answers differ by {row['error']}, past {row['tolerance']}."
            )
        raise typer.Exit(1)


def _shown(row: dict[str, Any]) -> dict[str, object]:
    return {
        "name": row["name"],
        "size": row["size"],
        "secs": _figure(row["seconds"]),
        "plain": _figure(row["plain_seconds"]),
        "ratio": f"{_figure(row['ratio'])}×",
        "peak": row["share_of_peak"] and f"{row['share_of_peak']:.0%}",
        "GB": f"{row['peak_bytes'] / 1e9:.1f}",
        "agree": row["agrees"],
        "target": row["target"],
        "met": row["met"],
    }


def _figure(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"
