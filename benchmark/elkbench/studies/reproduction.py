"""A fresh run of a baseline, beside its recorded entry and its published figure."""

from collections.abc import Sequence
from typing import Any

from elkbench.results.model import Result
from elkbench.tracks import RECORDS, TRACKS
from elkbench.tracks.record import HEADLINE_FIGURE


def compare(ours: Result, board: Sequence[Result]) -> list[dict[str, Any]]:
    """One row for the headline, and one for each task that has a published figure of its own."""
    recorded = next(
        (each for each in board if (each.name, each.track, each.suite) == (ours.name, ours.track, ours.suite)), None
    )
    published = RECORDS[ours.track].published(ours.suite.name, {ours.access})
    figures = published.figures.get(ours.name, {}) if published else {}
    rows = [("", ours.score.value, recorded.score.value if recorded else None, figures.get(HEADLINE_FIGURE))]
    for task, figure in figures.items():
        if task in ours.tasks:
            rows.append((task, ours.tasks[task].value, recorded.tasks[task].value if recorded else None, figure))
    return [
        {
            "name": ours.name,
            "task": task,
            "ours": now,
            "recorded": then,
            "matches": None if then is None else now is not None and abs(now - then) <= TRACKS[ours.track].tolerance,
            "published": figure,
            "note": published.caveat if published and figure is not None else "",
        }
        for task, now, then, figure in rows
    ]
