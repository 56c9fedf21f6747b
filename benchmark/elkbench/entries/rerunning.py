"""Running an entry's source again: on its suite, and an extractor's also on organisms that nobody has seen."""

import math
import pkgutil
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from statistics import fmean, variance

from elkbench.common.hardware import Hardware
from elkbench.common.storage import scratch_folder
from elkbench.errors import InputError
from elkbench.results.checksums import entry_digest
from elkbench.results.model import Rerun, Result
from elkbench.results.store import Entry
from elkbench.runner.evaluate import run_method
from elkbench.runner.journal import resuming_folder
from elkbench.runner.pools import Engine
from elkbench.runner.process import WorkerProcess
from elkbench.runner.target import Target, find_target
from elkbench.runner.track import Plan
from elkbench.suites.model import Suite
from elkbench.tracks import RECORDS, TRACKS
from elkbench.tracks.record import FreshOptions

STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Finding:
    faults: list[str]
    mark: Rerun | None = None
    score: float | None = None
    fresh_score: float | None = None

    @property
    def refuted(self) -> bool:
        """It ran, and did not hold. A rerun that fails, as for a missing library, takes no earlier mark away."""
        return bool(self.faults) and self.score is not None


@dataclass(frozen=True)
class Rerunner:
    device: str
    engine: Engine
    fresh: int = 0  # how many new organisms to train of each family
    recipes: Sequence[str] = ()  # of fresh cells that are not built in

    def rerun(self, entry: Entry, suite: Suite) -> Finding:
        """For an entry that is sound, and within a `resumable` block."""
        recorded = entry.result
        unseen = self._fresh_suite(suite, recorded.track)
        try:
            hardware = Hardware(self.device, recorded.environment.dtype)
            with _own_copy(entry) as target, WorkerProcess(target, audit=True, device="cpu") as worker:
                found = worker.describe()
                claims = ("name", "track", "access", "control")
                if wrong := [key for key in claims if getattr(found, key) != getattr(recorded, key)]:
                    return Finding([f"its source gives another {key}: {getattr(found, key)}" for key in wrong])
                again = run_method(worker, found, Plan(suite, hardware=hardware), engine=self.engine).result
                if (faults := _failures(again, "rerun") or _differences(recorded, again)) or unseen is None:
                    return Finding(faults, None if faults else _mark(entry, fresh=False), again.score.value)
                anew = run_method(worker, found, Plan(unseen, hardware=hardware), engine=self.engine).result
        except InputError as error:
            return Finding([f"it cannot be rerun: {error}"])
        faults = _failures(anew, "run on new organisms") or _shortfall(recorded, anew)
        return Finding(faults, None if faults else _mark(entry, fresh=True), again.score.value, anew.score.value)

    def _fresh_suite(self, suite: Suite, track: str) -> Suite | None:
        """What it makes serves every entry of one command, and is removed when that ends."""
        maker = RECORDS[track].fresh_suite
        if not self.fresh or maker is None:
            return None
        folder = resuming_folder(["fresh", maker, suite.hash(), self.fresh, list(self.recipes)])
        options = FreshOptions(folder, self.fresh, self.recipes, self.engine, self.device)
        made: Suite | None = pkgutil.resolve_name(maker)(suite, options)
        return made


@contextmanager
def _own_copy(entry: Entry) -> Iterator[Target]:
    """The recorded files alone, in a folder where the method may write."""
    source = entry.result.source
    if source.is_baseline:
        yield find_target(entry.result.name)
        return
    with scratch_folder() as scratch:
        folder = scratch / "source"
        for name in source.sha256:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(entry.folder / "source" / name, folder / name)
        yield replace(find_target(f"{folder}/{source.method}"), working_folder=str(folder))


def _mark(entry: Entry, *, fresh: bool) -> Rerun:
    fresh = fresh or bool(entry.result.rerun and entry.result.rerun.fresh)
    digest = entry_digest(entry.folder, entry.result)
    return Rerun(date=datetime.now(UTC).replace(microsecond=0), fresh=fresh, sha256=digest)


def _failures(result: Result, what: str) -> list[str]:
    return [f"its {what} failed in {cell.name}: {cell.message}" for cell in result.cells if cell.value is None][:1]


def _differences(recorded: Result, again: Result) -> list[str]:
    """A task may move as far as would move the headline by the track's tolerance."""
    tolerance = TRACKS[recorded.track].tolerance
    pairs = [("score", recorded.score, again.score, tolerance)]
    pairs += [
        (f"score on {task}", own, again.tasks[task], tolerance * len(recorded.tasks))
        for task, own in recorded.tasks.items()
    ]
    return [
        f"its {what} is {then.value:.3f}, and its source gives {now.value:.3f}"
        for what, then, now, allowed in pairs
        if then.value is not None and now.value is not None and abs(then.value - now.value) > allowed
    ]


def _shortfall(recorded: Result, anew: Result) -> list[str]:
    """Whether the score on new organisms is lower than the draw of organisms explains."""
    variances = []
    for task in recorded.tasks:
        sets = [[cell.value or 0 for cell in each.cells if cell.task == task] for each in (recorded, anew)]
        squares = sum((len(own) - 1) * variance(own) for own in sets if len(own) > 1)
        variances.append(squares / max(1, sum(map(len, sets)) - 2) * sum(1 / len(own) for own in sets))
    allowed = TRACKS[recorded.track].tolerance + STANDARD_ERRORS * math.sqrt(fmean(variances) / len(variances))
    then, now = recorded.score.value or 0, anew.score.value or 0
    if then - now <= allowed:
        return []
    return [f"its score is {then:.2f}, and only {now:.2f} on new organisms: it may have memorised the answers"]
