"""Trying and submitting a method, for the commands and the Python interface alike.

Each makes the worker first, and imports the rest of the harness while torch loads in the forkserver.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.runner.pools import LOCAL, Engine
from elkbench.runner.process import WorkerProcess
from elkbench.runner.target import Target
from elkbench.suites import DEFAULT_SUITE
from elkbench.tracks import RECORDS, TRACKS

if TYPE_CHECKING:
    from elkbench.runner.evaluate import Run
    from elkbench.runner.track import Plan

MAX_SEEDS = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What to score a method on, and where. `elkbench.run` documents each."""

    suite: str = DEFAULT_SUITE
    tasks: tuple[str, ...] = ()
    practice: bool = False
    organisms: Path | None = None
    budgets: tuple[float, ...] = ()
    seeds: int | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    debug: bool = False
    hardware: Hardware = dataclasses.field(default_factory=Hardware)
    engine: Engine = LOCAL

    def __post_init__(self) -> None:
        if self.seeds is not None and not 1 <= self.seeds <= MAX_SEEDS:
            raise InputError(f"The number of seeds must be between 1 and {MAX_SEEDS}, and is {self.seeds}.")
        if self.debug and (self.engine.name != "local" or (self.engine.workers or 1) > 1):
            raise InputError("--debug runs the method in this process, so it takes no --engine ray or --workers.")

    def plans(self) -> list[Plan]:
        """One, or one for each budget."""
        from elkbench.runner.track import Plan
        from elkbench.suites.model import load_suite

        suite = load_suite(self.suite)
        if self.organisms:
            suite = suite.with_organisms(self.organisms)
        suites = [suite.with_budget(budget) for budget in self.budgets] or [suite]
        practice = self.practice or self.debug
        return [Plan(each, self.tasks, practice, self.hardware, self.seeds, self.debug) for each in suites]

    def worker(self, target: Target) -> WorkerProcess:
        try:  # as an entry would record them
            target = dataclasses.replace(target, settings=json.loads(json.dumps(dict(self.settings), allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"A setting must be a finite number, text, a boolean, None, or a list or dict: {error}"
            ) from None
        if self.debug:
            from elkbench.runner.debugging import InProcessWorker

            return InProcessWorker(target, device=self.hardware.device)
        # Under Ray it only reads the class, on a machine that need not have the cluster's device.
        return WorkerProcess(target, device=self.hardware.device if self.engine.name == "local" else "cpu")


def try_method(target: Target, options: RunOptions) -> list[Run]:
    """A run for each of the options' plans."""
    with options.worker(target) as worker:
        from elkbench.runner.evaluate import run_method
        from elkbench.runner.journal import resumable

        plans = options.plans()
        found = worker.describe()
        whole = not options.organisms and not options.budgets
        if not whole and not RECORDS[found.track].budgeted:
            raise InputError(f"--organisms and --budget are for extractors, and {found.name} is a {found.track}.")
        with resumable():
            return [run_method(worker, TRACKS[found.track], plan, whole=whole, engine=options.engine) for plan in plans]


def submit_method(
    target: Target, options: RunOptions, board: Path, credits: Mapping[str, str], *, replace: bool
) -> tuple[Run, Path | None]:
    """The run, and its entry's folder if every cell is ok. A baseline's cells are kept until the entry is written."""
    with options.worker(target) as worker:
        from elkbench.entries.submitting import earlier_credits, read_sources, require_own_name, require_writable
        from elkbench.results.model import Credits
        from elkbench.results.store import entry_folder, require_free, write_entry
        from elkbench.runner.evaluate import run_method
        from elkbench.runner.journal import resumable
        from elkbench.runner.sources import source_digests

        # All that can be refused now is, so that it costs no finished run.
        Credits.parse(dict(credits), "The entry")
        (plan,) = options.plans()
        found = worker.describe()
        read_sources(target, source_digests(target, worker.opened.sources))
        require_own_name(worker.target, found.name)
        track = TRACKS[found.track]
        if track.seeds(plan) < (asked := track.seeds(dataclasses.replace(plan, seeds=None))):
            raise InputError(f"An entry of {plan.suite.name} needs at least {asked} seeds.")
        folder = entry_folder(board, plan.suite.name, plan.suite.version, found.track, found.name)
        require_free(folder, replace=replace)
        require_writable(board, folder)
        with resumable():
            done = run_method(worker, track, plan, engine=options.engine)
            done = dataclasses.replace(
                done, result=done.result.model_copy(update={**earlier_credits(folder), **credits})
            )
            if not done.result.ok:
                return done, None
            sources = read_sources(target, done.result.source.sha256)
            return done, write_entry(
                board, done.result, done.predictions, sources, replace=replace, resamples=done.resamples
            )
