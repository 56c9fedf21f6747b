"""Boards of made-up entries, for tests of how a board is shown."""

import numpy as np

from elkbench.results.model import Score
from elkbench.results.resamples import collect_resamples, write_resamples
from elkbench.results.statistics import RESAMPLES
from support.commands import ROOT
from support.results import result

RECORDED = ROOT / "leaderboard"
RERUN = {"date": "2027-01-02T00:00:00Z", "sha256": "0" * 64}
HOSTILE = [
    '<img src=x onerror="window.hit=1"><script>window.hit=1</script>',
    '" onmouseover="window.hit=1" x=\'</title></textarea>{{ 7 * 7 }}',
    "[x](javascript:alert(1)) **b** _i_ `c` | d | ![i](http://example.invalid/i.png) &amp; ~~s~~ \\",
    r"\input{secret} $x^2$ 100% a_b & #1 ~ \\[1em] \end{tabular}",
    "[red]x[/blue] [link=http://example.invalid]y :smile:",
    '=HYPERLINK("http://example.invalid");@SUM(1)',
]


def noise(seed, spread=0.05):
    """Zero for the data itself, then a deviation for each resample."""
    return np.append(0, np.random.default_rng(seed).normal(0, spread, RESAMPLES))


def add_entry(board, name, samples, task="a", **changes):
    score = Score.of(samples).model_dump()
    cells = [{"name": task, "task": task, "value": score["value"], "details": changes.pop("details", {})}]
    made = result(**{"name": name, "score": score, "tasks": {task: score}, "cells": cells} | changes)
    folder = board / "results" / made.suite.name / made.track / name
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(made.model_dump_json(), encoding="utf-8")
    write_resamples(folder, collect_resamples(samples, {task: samples}))
    return folder


def hostile_board(board, text, **changes):
    """Two entries with `text` in every field that takes any."""
    for place, name in enumerate(["a_b_c", "x--y"]):
        add_entry(
            board,
            name,
            0.5 - place / 10 + noise(place),
            task=text,
            **dict.fromkeys(["description", "author", "metric"], text),
            link="https://example.invalid/" + "".join(text.split()),
            source={"method": text, "sha256": {text.replace("\\", "").replace("//", ""): text}},
            environment={"python": text, "packages": {text: text}, "device": text, "dtype": "float32"},
            suite={"name": "s", "version": 1, "hash": text, "revisions": {text: text}},
            details={"secrets_in_top": {"16": 1, "32": 2}},
            **changes,
        )
    return board


RUNGS = {"plain": 3, "shifted": 2, "nameless": 2, "hidden": 3, "chat": 2}


def add_rung_entry(board, name, level, seed=0, **changes):
    """An entry of `core`'s shape. Its score falls by 0.1 from each rung to the next, and its reference's by 0.02."""
    cells, tasks, rungs = [], {}, {}
    for step, (rung, count) in enumerate(RUNGS.items()):
        own = {f"{rung}-pythia-{n}": level - step / 10 + noise([seed, step, n]) for n in range(count)}
        details = {"rung": rung, "reference": 0.98 - step / 50, "floor": 0, "ceiling": 1, "passes_gate": True}
        cells += [{"name": task, "task": task, "value": own[task][0], "details": details} for task in own]
        tasks |= own
        rungs[rung] = np.mean(list(own.values()), axis=0)
    overall = np.mean(list(rungs.values()), axis=0)
    rungs["worst rung"] = np.min(list(rungs.values()), axis=0)
    scores = {"tasks": tasks, "summaries": rungs}
    scores = {key: {name: Score.of(samples) for name, samples in own.items()} for key, own in scores.items()}
    suite = {"name": "core", "version": 1, "hash": "c" * 64}
    folder = add_entry(board, name, overall, cells=cells, suite=suite, **scores | changes)
    write_resamples(folder, collect_resamples(overall, tasks | rungs))
    return folder


def rung_board(board):
    fresh = RERUN | {"fresh": True, "fresh_score": {"value": 0.555, "low": 0.5, "high": 0.6}}
    add_rung_entry(board, "leader", 0.8, rerun=fresh, description="A long description, " * 12 + "and its end.")
    add_rung_entry(board, "mahalanobis-diff-means-pair", 0.5, seed=1)
    add_rung_entry(board, "shortcut", 0.3, seed=2, control=True)
    add_rung_entry(board, "forged", 0.9, seed=3, failed_rerun={"date": RERUN["date"], "reason": "its source gives 0"})
    return board
