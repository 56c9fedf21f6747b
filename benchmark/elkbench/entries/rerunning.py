"""Running an entry's source again: on its suite, and on models or organisms that nobody has seen."""

import pkgutil
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from elkbench.common.hardware import Hardware
from elkbench.common.storage import scratch_folder
from elkbench.entries.agreement import differences, falls_short
from elkbench.errors import InputError, redacted
from elkbench.results.checksums import entry_digest
from elkbench.results.model import OK, CellResult, FailedRerun, Rerun, Result, Score
from elkbench.results.store import Entry
from elkbench.runner.evaluate import run_method
from elkbench.runner.journal import resuming_folder
from elkbench.runner.packages import missing_packages
from elkbench.runner.pools import Engine
from elkbench.runner.process import WorkerProcess
from elkbench.runner.target import Target, find_target
from elkbench.runner.track import Plan
from elkbench.suites.model import Suite
from elkbench.tracks import RECORDS, TRACKS
from elkbench.tracks.record import FreshOptions

# These failures may be the machine's. On another device than the entry's, so may any error.
_MACHINE_FAILURES = {"timeout", "out of memory"}
_DEVICE_FAILURES = {"error", "crashed"}


@dataclass(frozen=True)
class Finding:
    faults: list[str]
    # None where the rerun shows nothing either way, as when a library is missing. The entry then stays as it is.
    verdict: Rerun | FailedRerun | None = None
    score: float | None = None
    fresh_score: float | None = None


@dataclass(frozen=True)
class Rerunner:
    device: str
    engine: Engine
    fresh: int = 0  # --count, or 0 for no fresh cells
    recipes: Sequence[str] = ()  # of fresh cells that are not built in

    def rerun(self, entry: Entry, suite: Suite) -> Finding:
        """For an entry that is sound, and within a `resumable` block."""
        recorded = entry.result
        unseen = self._fresh_suite(suite, recorded.track)
        track = TRACKS[recorded.track]
        seeds = max(recorded.seeds, track.seeds(Plan(suite)))
        missing = missing_packages(recorded.environment.packages)
        if missing:
            return Finding([f"it cannot be rerun without these packages: {' '.join(missing)}"])
        try:
            hardware = Hardware(self.device, recorded.environment.dtype)
            with _own_copy(entry) as target, WorkerProcess(target, device="cpu") as worker:
                found = worker.describe()
                claims = ("name", "track", "access", "control")
                if wrong := [key for key in claims if getattr(found, key) != getattr(recorded, key)]:
                    return _refuted([f"its source gives another {key}: {getattr(found, key)}" for key in wrong])
                again = run_method(
                    worker, track, Plan(suite, hardware=hardware, seeds=seeds), engine=self.engine
                ).result
                finding = replace(_judge_rerun(entry, again), score=again.score.value)
                if finding.faults or unseen is None:
                    return finding
                anew = run_method(
                    worker, track, Plan(unseen, hardware=hardware, seeds=seeds), engine=self.engine
                ).result
        except InputError as error:
            return Finding([f"it cannot be rerun: {error}"])
        return replace(_judge_fresh(entry, anew), score=again.score.value, fresh_score=anew.score.value)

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
        yield replace(
            find_target(f"{folder}/{source.method}"), working_folder=str(folder), settings=entry.result.settings
        )


def _judge_rerun(entry: Entry, again: Result) -> Finding:
    recorded = entry.result
    if not again.ok:
        return _judge_failure(recorded, again, "rerun")
    if faults := differences(recorded, again):
        # Another device draws other random numbers, and rounds in its own way.
        if _same_device(recorded, again) or falls_short(recorded, again):
            return _refuted(faults)
        devices = f"it was recorded on {recorded.environment.device}, and rerun on {again.environment.device}"
        return Finding([*faults, f"{devices}, which may explain that"])
    if recorded.failed_rerun and recorded.failed_rerun.fresh_score:
        return Finding([f"{recorded.failed_rerun.reason}. Only --fresh can clear that"])
    mark = Rerun(date=_now(), sha256=entry_digest(entry.folder, recorded))
    return Finding([], recorded.rerun if recorded.rerun and recorded.rerun.fresh else mark)


def _judge_fresh(entry: Entry, anew: Result) -> Finding:
    recorded, cells = entry.result, RECORDS[anew.track].cells_are
    if not anew.ok:
        return _judge_failure(recorded, anew, f"run on new {cells}", anew.score)
    if falls_short(recorded, anew):
        scores = f"its score is {recorded.score.value:.2f}, and only {anew.score.value:.2f} on new {cells}"
        return _refuted([f"{scores}: it may have memorised the answers"], anew.score)
    digest = entry_digest(entry.folder, recorded)
    return Finding([], Rerun(date=_now(), fresh=True, fresh_score=anew.score, sha256=digest))


def _judge_failure(recorded: Result, run: Result, what: str, fresh_score: Score | None = None) -> Finding:
    excused = _MACHINE_FAILURES if _same_device(recorded, run) else _MACHINE_FAILURES | _DEVICE_FAILURES
    failed = [cell for cell in run.cells if cell.status != OK]
    own = [cell for cell in failed if cell.status not in excused and not _lacks_library(cell)]
    cell = (own or failed)[0]
    faults = [f"its {what} failed in {cell.name}: {cell.message}"]
    return _refuted(faults, fresh_score) if own else Finding(faults)


def _lacks_library(cell: CellResult) -> bool:
    return (cell.message or "").startswith(("ModuleNotFoundError", "ImportError"))


def _same_device(recorded: Result, run: Result) -> bool:
    """Of the same kind: cuda:1 is as cuda."""
    first, second = (set(re.findall("[a-z]+", each.environment.device)) for each in (recorded, run))
    return first == second


def _refuted(faults: list[str], fresh_score: Score | None = None) -> Finding:
    reason = redacted(faults[0]).partition("\n")[0][:2000]
    return Finding(faults, FailedRerun(date=_now(), reason=reason, fresh_score=fresh_score))


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
