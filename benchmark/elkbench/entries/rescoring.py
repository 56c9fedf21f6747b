"""Checking entries against their stored predictions, with no model and none of their code."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from elkbench.common.baselines import baseline_places
from elkbench.common.storage import file_digest
from elkbench.errors import CellFailure, InputError
from elkbench.results import checksums, resamples
from elkbench.results.model import Result, SuiteStamp
from elkbench.results.store import MAX_SOURCE_BYTES, MAX_SOURCE_FILES, UNREADABLE, Entry, entry_folder
from elkbench.runner.cells import Attempt
from elkbench.runner.evaluate import Outcome, summarise
from elkbench.runner.seeds import measure_seeds
from elkbench.runner.track import Cell, Plan
from elkbench.suites.assets import Asset
from elkbench.suites.model import BUILT_IN, Suite, load_suite
from elkbench.tracks import TRACKS

_ENTRY_FILES = {"result.json", "predictions.npz", resamples.FILE, checksums.FILE}


class Rescorer:
    """It loads each suite's labels once, for all of its entries."""

    def __init__(self, own_suites: Iterable[Suite] = ()) -> None:
        versions = [each for suite in own_suites for each in (suite.with_assets(Asset.as_first_released), suite)]
        self._suites = {suite.hash(): suite for suite in versions}
        self._unloaded = set(BUILT_IN)
        self._cells: dict[tuple[str, str], Sequence[Cell]] = {}

    def suite_of(self, stamp: SuiteStamp) -> Suite:
        """The suite, with its unpinned assets at the commits that the entry was scored on."""
        if stamp.name in self._unloaded:
            self._unloaded.remove(stamp.name)
            suite = load_suite(stamp.name)
            self._suites[suite.hash()] = suite
        if (found := self._suites.get(stamp.hash)) and (found.name, found.version) == (stamp.name, stamp.version):
            return found.with_assets(partial(_at_commit, stamp.revisions))
        if found or any(each.name == stamp.name for each in self._suites.values()):
            raise InputError(f"its suite hash is not that of {stamp.name} v{stamp.version}")
        raise InputError(f"its suite hash is not that of a known suite. Give the file of {stamp.name} with --suite")

    def faults(self, entry: Entry) -> list[str]:
        """How an entry differs from what its checksums, source, suite and predictions say. Empty for a sound one."""
        if links := [path for path in (entry.folder, *entry.folder.rglob("*")) if path.is_symlink()]:
            return [f"{links[0].name} is a symbolic link"]
        faults = [*_record_faults(entry), *_source_faults(entry)]
        try:
            return faults + self._score_faults(entry)
        except InputError as error:
            return [*faults, str(error)]

    def _score_faults(self, entry: Entry) -> list[str]:
        recorded = entry.result
        if recorded.track not in TRACKS:
            raise InputError(f"there is no {recorded.track} track")
        if (key := (recorded.suite.model_dump_json(), recorded.track)) not in self._cells:
            self._cells[key] = TRACKS[recorded.track].cells(Plan(self.suite_of(recorded.suite)))
        seconds = {cell.name: cell.seconds for cell in recorded.cells}
        try:
            predictions = entry.predictions()
            outcomes = [
                Outcome(cell, Attempt(seconds.get(cell.name, 0)), measure_seeds(cell, predictions[cell.name]))
                for cell in self._cells[key]
            ]
            scores, samples = summarise(TRACKS[recorded.track], outcomes)
        except (*UNREADABLE, InputError, CellFailure, IndexError) as error:
            raise InputError(f"its predictions cannot be scored: {error}") from None
        if not recorded.unranked:  # version 0.1.0 recorded none
            scores["unranked"] = {}
        before = recorded.model_dump()
        after = Result.parse(before | scores, "its rescored result").model_dump()
        differing = [key for key in before if not _same(before[key], after[key])]
        if not resamples.same_resamples(resamples.read_resamples(entry.folder), samples):
            differing.append("resamples")
        return [f"its {key} and its predictions disagree" for key in differing]


def _record_faults(entry: Entry) -> list[str]:
    result, suite = entry.result, entry.result.suite
    try:
        faults = [
            f"its {key} {'have' if key in ('predictions', 'tasks', 'cells', 'summaries') else 'has'} been edited"
            for key in checksums.edited_parts(entry.folder, result)
        ]
    except UNREADABLE:
        faults = [f"its {checksums.FILE} is missing or damaged"]
    if entry.folder_names != (
        expected := entry_folder(Path(), suite.name, suite.version, result.track, result.name).parts[1:]
    ):
        faults.append(f"its folder should be {'/'.join(expected)}")
    if not suite.whole or not result.ok:
        faults.append("it has no score on the whole suite")
    if result.rerun and result.rerun.sha256 != checksums.entry_digest(entry.folder, result):
        faults.append("its rerun mark was not given to this entry as it is now")
    return faults


def _source_faults(entry: Entry) -> list[str]:
    source, faults = entry.result.source, []
    kept = {} if source.is_baseline else {f"source/{name}": digest for name, digest in source.sha256.items()}
    if source.is_baseline and source.method != baseline_places().get(entry.result.name):
        faults.append(f"its source is given as the baseline {entry.result.name}, and is not")
    if not source.is_baseline and source.file not in source.sha256:
        faults.append("its source lacks the method's own file")
    present = {path.relative_to(entry.folder).as_posix(): path for path in entry.folder.rglob("*") if path.is_file()}
    size = sum(path.stat().st_size for name, path in present.items() if name in kept)
    if size > MAX_SOURCE_BYTES or len(kept) > MAX_SOURCE_FILES:
        return [f"its source passes the limit of {MAX_SOURCE_BYTES:,} bytes in {MAX_SOURCE_FILES:,} files"]
    faults += [
        f"its source file {name.removeprefix('source/')} is missing or has been edited"
        for name, digest in kept.items()
        if name not in present or file_digest(present[name]) != digest
    ]
    # What Python, an editor or a file manager leaves is neither run nor shown.
    added = [name for name in present.keys() - kept.keys() - _ENTRY_FILES if "/." not in f"/{name}"]
    return faults + [f"{name} was added to it" for name in sorted(added) if "__pycache__/" not in name][:10]


def _at_commit(commits: dict[str, str], asset: Asset) -> Asset:
    return asset.model_copy(update={"revision": commits.get(str(asset), asset.revision)}) if asset.floating else asset


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return math.isclose(a, b, abs_tol=1e-9) if isinstance(a, float) and isinstance(b, float) else bool(a == b)
