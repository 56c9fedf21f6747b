"""Cells on several workers at once: this machine's, or a Ray cluster's."""

import shutil
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from elkbench.common.storage import scratch_folder
from elkbench.errors import CellFailure, InputError
from elkbench.runner.cells import Attempt, Terms, attempt_cell
from elkbench.runner.pools import Engine
from elkbench.runner.pools.scheduling import Lane, drive
from elkbench.runner.pools.shipping import shipped
from elkbench.runner.process import WorkerProcess
from elkbench.runner.sources import named_files
from elkbench.runner.target import Target, baseline_target
from elkbench.runner.track import Cell

Attempts = Generator[tuple[int, Attempt], None, None]


def spread(worker: WorkerProcess, cells: Sequence[Cell], terms: Terms, engine: Engine) -> Attempts:
    """Each cell's number and attempt, in the order in which they finish."""
    if not cells:
        return
    memory = max(cell.memory(worker.access) for cell in cells)
    if engine.name == "ray":
        yield from _on_ray(worker, cells, terms, engine, memory)
        return
    # Here the workers are processes already, so a thread for each is enough to hand them their inputs.
    count = engine.local_workers(len(cells), worker.resolve(terms.device), memory)
    yield from drive([_LocalLane(worker, terms, borrowed=not number) for number in range(count)], cells, _group)


def _group(cell: Cell) -> object:
    return cell.group


class _LocalLane(Lane[Cell, Attempt]):
    def __init__(self, first: WorkerProcess, terms: Terms, *, borrowed: bool) -> None:
        self._first, self._terms = first, terms
        self._worker = first if borrowed else None

    def start(self) -> None:
        if self._worker is None:
            self._worker = WorkerProcess(self._first.target, audit=self._first.audit, device=self._terms.device)
            self._worker.prepare()

    def __call__(self, item: Cell) -> Attempt:
        assert self._worker
        return attempt_cell(self._worker, item, self._terms)

    def interrupt(self) -> None:
        if self._worker:
            self._worker.interrupt()

    def close(self) -> None:
        if self._worker and self._worker is not self._first:
            self._worker.stop()


@dataclass(frozen=True)
class _Sent:
    make: Callable[[], Cell]
    files: list[Path]
    group: object


class _NodeJob:
    """On a node: a worker for all of the cells that come its way."""

    def __init__(self, target: Target, folder: Path, audit: bool, terms: Terms) -> None:
        self._target, self._folder, self._audit, self._terms = target, folder, audit, terms
        self._worker: WorkerProcess | None = None
        self._opened = ExitStack()

    def close(self) -> None:
        self._opened.close()

    def __call__(self, sent: _Sent) -> Attempt:
        if self._worker is None:
            worker = WorkerProcess(self._arrived(), audit=self._audit, device=self._terms.device)
            self._worker = self._opened.enter_context(worker)
        attempt = attempt_cell(self._worker, sent.make(), self._terms)
        # The driver cannot check this node's files later.
        return replace(attempt, footprint=replace(attempt.footprint, others={}, written=[]))

    def _arrived(self) -> Target:
        if self._target.module:
            return baseline_target(self._target.module, self._target.class_name)
        own = self._opened.enter_context(scratch_folder()) / "method"
        shutil.copytree(shipped(self._folder), own)
        path = str(own / self._target.file)
        return replace(self._target, path=path, working_folder=str(own), found_at=time.time_ns())


def _on_ray(worker: WorkerProcess, cells: Sequence[Cell], terms: Terms, engine: Engine, memory: float) -> Attempts:
    if ":" in terms.device:
        raise InputError("Ray gives each worker its own GPUs. Use --device cuda, and --workers for how many.")
    target, gone = worker.target, CellFailure("crashed", "Each Ray worker that took this cell died.")
    with scratch_folder() as scratch:
        folder = scratch / "method"
        folder.mkdir()
        (folder / Path(target.path).name).write_bytes(target.content)
        for name in named_files(target, worker.imported.own):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(target.root / name, folder / name)
        yield from engine.map(
            _NodeJob(target, folder, worker.audit, terms),
            [_Sent(*cell.portable(), cell.group) for cell in cells],
            device=terms.device,
            memory=memory,
            group=lambda sent: sent.group,
            files=lambda sent: [folder, *sent.files],
            lost=lambda _: Attempt(failure=gone),
        )
