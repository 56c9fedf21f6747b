"""Trying and submitting a method, for the commands and the Python interface alike.

Each starts the worker first, and imports the rest of the harness while torch loads there.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.runner.pools import Engine
from elkbench.runner.process import WorkerProcess
from elkbench.runner.target import Target

if TYPE_CHECKING:
    from elkbench.runner.evaluate import Run


def _first_worker(target: Target, hardware: Hardware, engine: Engine) -> WorkerProcess:
    """Under Ray it only reads the class, on a machine that need not have the cluster's device."""
    return WorkerProcess(target, device=hardware.device if engine.name == "local" else "cpu")


def try_method(
    target: Target,
    suite: str,
    tasks: Sequence[str],
    practice: bool,
    organisms: Path | None,
    budgets: Sequence[float],
    hardware: Hardware,
    engine: Engine,
) -> list[Run]:
    """One run, or one for each budget."""
    with _first_worker(target, hardware, engine) as worker:
        from elkbench.runner.evaluate import look_ahead, run_method
        from elkbench.runner.journal import resumable
        from elkbench.runner.track import Plan
        from elkbench.suites.model import load_suite

        chosen = load_suite(suite).with_organisms(organisms) if organisms else load_suite(suite)
        suites = [chosen.with_budget(budget) for budget in budgets] or [chosen]
        plans, whole = [Plan(each, tuple(tasks), practice, hardware) for each in suites], not organisms and not budgets
        look_ahead(plans[0])
        found = worker.describe()
        if not whole and found.track != "extractor":
            raise InputError(f"--organisms and --budget are for extractors, and {found.name} is a {found.track}.")
        with resumable():
            return [run_method(worker, found, plan, whole=whole, engine=engine) for plan in plans]


def submit_method(
    target: Target,
    suite: str,
    board: Path,
    credits: Mapping[str, str],
    hardware: Hardware,
    engine: Engine,
    *,
    replace: bool,
) -> tuple[Run, Path | None]:
    """The run, and its entry's folder if every cell is ok. Its cells are kept until the entry is written."""
    with _first_worker(target, hardware, engine) as worker:
        from elkbench.results.model import Credits
        from elkbench.results.store import entry_folder, require_free, write_entry
        from elkbench.runner.evaluate import look_ahead, run_method
        from elkbench.runner.journal import resumable
        from elkbench.runner.sources import read_sources
        from elkbench.runner.track import Plan
        from elkbench.suites.model import load_suite

        # All that can be refused now is, so that it costs no finished run.
        Credits.parse(dict(credits), "The entry")
        look_ahead(plan := Plan(load_suite(suite), hardware=hardware))
        chosen, found = plan.suite, worker.describe()
        read_sources(target, {name: digest for name, digest in worker.imported.own.items() if name.endswith(".py")})
        board.mkdir(parents=True, exist_ok=True)
        require_free(entry_folder(board, chosen.name, chosen.version, found.track, found.name), replace=replace)
        with resumable():
            done = run_method(worker, found, plan, engine=engine)
            done = dataclasses.replace(done, result=done.result.model_copy(update=credits))
            if not done.result.ok:
                return done, None
            sources = read_sources(target, done.result.source.sha256)
            return done, write_entry(
                board, done.result, done.predictions, sources, replace=replace, resamples=done.resamples
            )
