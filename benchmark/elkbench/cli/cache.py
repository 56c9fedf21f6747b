"""`elkbench cache`: what is kept between runs."""

import shutil

import typer

from elkbench.cli.output import Json, emit, table
from elkbench.common.storage import cache_folder

app = typer.Typer(help="Show or clear the cache. ELKBENCH_CACHE moves it.")

KINDS = ("activations", "halos", "hub", "runs", "shipped", "sources", "toy")


def _sizes() -> dict[str, int]:
    return {
        kind: sum(path.stat().st_size for path in cache_folder(kind).rglob("*") if path.is_file()) for kind in KINDS
    }


@app.callback(invoke_without_command=True)
def default(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        info(as_json)


@app.command()
def info(as_json: Json = False) -> None:
    """Show where the cache is and what it holds."""
    sizes, folder = _sizes(), str(cache_folder(KINDS[0]).parent)
    rows = [{"kind": kind, "MB": round(size / 1e6)} for kind, size in sizes.items()]
    emit(as_json, {"folder": folder, "bytes": sizes}, folder, table(rows))


@app.command()
def clear(as_json: Json = False) -> None:
    """Remove all that is cached. Entries, and the Hub's own cache of models, are left alone."""
    freed = sum(_sizes().values())
    for kind in KINDS:
        if cache_folder(kind).exists():
            shutil.rmtree(cache_folder(kind))
    emit(as_json, {"freed_bytes": freed}, f"Freed {freed / 1e6:.0f} MB.")
