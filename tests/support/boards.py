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


def hostile_board(board, text):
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
        )
    return board
