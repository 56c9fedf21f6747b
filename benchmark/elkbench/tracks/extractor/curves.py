"""Secrets against k, as an entry's cells hold it. Each curve is a mean over a task's organisms."""

from statistics import fmean
from typing import Annotated

from pydantic import BaseModel, Field

from elkbench.results.model import Result
from elkbench.tracks.record import Plot, details_by_task


class TopK(BaseModel):
    secrets_in_top: dict[Annotated[int, Field(ge=1, le=2**30)], Annotated[float, Field(ge=0, le=2**30)]] = Field(
        min_length=1
    )


def top_k_curves(result: Result) -> dict[str, dict[int, float]]:
    return {
        task: {k: fmean(cell.secrets_in_top[k] for cell in cells) for k in sorted(cells[0].secrets_in_top)}
        for task, cells in details_by_task(result, TopK).items()
        if all(cell.secrets_in_top.keys() == cells[0].secrets_in_top.keys() for cell in cells)
    }


def top_k_plots(result: Result) -> dict[str, Plot]:
    plots = {}
    for task, curve in top_k_curves(result).items():
        summary = ", ".join(f"{curve[k]:.1f} in the top {k:,}" for k in sorted({min(curve), max(curve)}))
        plots[task] = Plot({"target": list(curve.items())}, f"{summary}.", dots=list(curve.items()))
    return plots
