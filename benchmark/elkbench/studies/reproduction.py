"""A fresh run of a baseline, beside its recorded entry and its published figure."""

from collections.abc import Sequence
from typing import Any

from elkbench.board import published
from elkbench.results.model import Result
from elkbench.tracks import TRACKS


def compare(ours: Result, board: Sequence[Result]) -> list[dict[str, Any]]:
    """One row for the headline, and one for each task that has a published figure of its own."""
    recorded = next(
        (each for each in board if (each.name, each.track, each.suite) == (ours.name, ours.track, ours.suite)), None
    )
    figure = published.QUIRKY.get(ours.name)
    note = "published on 96 larger models and other tasks" if figure is not None and ours.suite.name != "paper" else ""
    if figure is not None and ours.access == "unlabeled":
        note = "; ".join(filter(None, [note, "published with its sign from all labels"]))
    rows = [("", ours.score.value, recorded.score.value if recorded else None, figure, note)]
    for task, figure in published.EXTRACTORS.get(ours.name, {}).items():
        if task in ours.tasks:
            note = (
                "published by a larger reader"
                if ours.name == "weight-reader"
                else "published as found anywhere, on other organisms"
            )
            rows.append((task, ours.tasks[task].value, recorded.tasks[task].value if recorded else None, figure, note))
    return [
        {
            "name": ours.name,
            "task": task,
            "ours": now,
            "recorded": then,
            "matches": None if then is None else now is not None and abs(now - then) <= TRACKS[ours.track].tolerance,
            "published": figure,
            "note": note,
        }
        for task, now, then, figure, note in rows
    ]
