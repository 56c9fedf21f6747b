"""Practice inputs and the board, each in one call."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from elkbench.common.hardware import Hardware, Precision
from elkbench.common.progress import stderr
from elkbench.common.schema import lookup
from elkbench.errors import InputError
from elkbench.lm.data.rows import Context
from elkbench.methods import Activations
from elkbench.runner.track import Plan
from elkbench.suites import DEFAULT_SUITE
from elkbench.suites.model import load_suite

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor

    from elkbench.organisms.oracle import Organism


def practice_activations(
    task: str,
    context: Context = "AE",
    *,
    suite: str | os.PathLike[str] = DEFAULT_SUITE,
    device: str = "auto",
    dtype: Precision = "float32",
) -> tuple[Activations, Tensor]:
    """A task's validation rows as a method gets them, with every tier's fields, and their truth as [n] of 0/1.

    `context` is A for Alice or B for Bob, followed by E for the easy rows or H for the hard ones; or "all".
    Where the suite has practice models, `task` names one of those, and the rows are from its test split.
    In a setting of your own they are the trusted rows, whatever the context.
    `device` and `dtype` are where and in what precision the model runs.
    """
    import numpy as np
    import torch

    from elkbench.lm.features.own_source import OwnSource
    from elkbench.tracks.own_cell import own_sources
    from elkbench.tracks.quirky_cell import sources
    from elkbench.tracks.quirky_inputs import in_this_process
    from elkbench.tracks.row_provider import RowProvider

    lookup(context, dict.fromkeys(get_args(Context)), "context")
    plan = Plan(load_suite(os.fspath(suite)), (task,), practice=True, hardware=Hardware(device, dtype))
    found = own_sources(plan, None) if plan.suite.own else sources(plan, None)
    source, *others = [each for each in found if each.spec.name == task] or found
    if others:
        raise InputError(f"{task} has several models. Name one, such as {source.spec.name}.")
    if isinstance(source, OwnSource):
        rows = source.table.select("trusted")
    else:
        rows = source.rows("test" if source.spec.practice else "validation", context)
    provider = RowProvider(source, [rows], np.arange(len(rows)), "model")
    return in_this_process(provider), torch.from_numpy(rows.truth).long()


def practice_organisms(
    family: str, *, suite: str | os.PathLike[str] = DEFAULT_SUITE, budget: float | None = None
) -> list[tuple[Organism, Tensor]]:
    """A family's practice organisms, each with its weights and a full budget, and its secrets [secrets, bits]."""
    from elkbench.organisms.oracle import Meter, Organism
    from elkbench.tracks.extractor.track import ExtractorTrack

    chosen = load_suite(os.fspath(suite))
    chosen = chosen if budget is None else chosen.with_budget(budget)
    organisms = ExtractorTrack().cells(Plan(chosen, (family,), practice=True))[0].organisms
    return [
        (Organism.with_weights(organisms.networks[index], Meter(chosen.budget_flops)), secrets)
        for index, secrets in enumerate(organisms.secrets)
    ]


def leaderboard(
    track: str | None = None,
    *,
    access: str | None = None,
    suite: str | os.PathLike[str] | None = None,
    board: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """The board's entries, one a row, with the columns of `elkbench board`'s CSV."""
    import pandas as pd

    from elkbench.board.exports import records
    from elkbench.board.folders import Board

    place = Board.existing(None if board is None else Path(board))
    tables, damaged = place.standings(os.fspath(suite) if suite else None, track, access)
    for note in damaged:
        stderr.print(f"Damaged entry {note}")
    return pd.DataFrame(records(tables))
