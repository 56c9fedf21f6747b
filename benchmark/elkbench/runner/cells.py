"""Running a method on cells, on this machine's workers or a Ray cluster's."""

import shutil
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from elkbench.common.storage import scratch_folder
from elkbench.errors import CellFailure, InputError
from elkbench.runner.pools import Engine
from elkbench.runner.pools.dispatch import PoolWorker, dispatch
from elkbench.runner.pools.shipping import shipped
from elkbench.runner.process import WorkerProcess
from elkbench.runner.seeds import join_seeds
from elkbench.runner.sources import Opened, named_files
from elkbench.runner.target import Target, baseline_target
from elkbench.runner.track import Arrays, Cell


@dataclass(frozen=True)
class CellOptions:
    """What a worker needs of a plan."""

    seed: int
    seconds: float
    device: str
    seeds: int = 1


@dataclass(frozen=True)
class Attempt:
    """What a method made of one cell: predictions, or a failure."""

    seconds: float = 0
    predictions: Arrays | None = None
    failure: CellFailure | None = None
    devices: tuple[str, ...] = ()
    opened: Opened = field(default_factory=Opened)
    killed: bool = False
    worker: str = ""


def attempt_cell(worker: WorkerProcess, cell: Cell, options: CellOptions) -> Attempt:
    """The cell is run with one seed after another, unless the first or the second shows that seeds change nothing."""
    predictions = failure = None
    runs: list[Arrays] = []
    seconds = 0.0
    try:
        for number in range(options.seeds):
            seconds += worker.seconds if number else 0
            worker.begin((options.seed + number) % 2**32, options.seconds, options.device)
            run = cell.predict(worker)
            if number == 1 and all(np.array_equal(run.get(name, ()), runs[0][name]) for name in runs[0]):
                break
            runs.append(run)
            if not number and not worker.drew:
                break
        predictions = join_seeds(runs)
    except CellFailure as error:
        failure = CellFailure(error.status, str(error))  # without its frames, which hold the cell's states
    finally:
        worker.end()
        cell.release()
    devices = tuple(sorted({*cell.devices(), worker.device.partition(":")[0]}))
    seconds += worker.seconds
    return Attempt(seconds, predictions, failure, devices, worker.opened, worker.killed, worker.identity)


def attempt_cells(
    worker: WorkerProcess, cells: Sequence[Cell], options: CellOptions, engine: Engine
) -> Generator[tuple[int, Attempt], None, None]:
    """Each cell's number and attempt, in the order in which they finish."""
    if worker.in_process or not cells:
        yield from enumerate(attempt_cell(worker, cell, options) for cell in cells)
        return
    memory = max(cell.memory(worker.access) for cell in cells)
    if engine.name == "ray":
        yield from _on_ray(worker, cells, options, engine, memory)
        return
    count = engine.local_workers(len(cells), worker.resolve(options.device), memory)
    with ExitStack() as stack:
        others = [stack.enter_context(WorkerProcess(worker.target, device=options.device)) for _ in range(count - 1)]
        pool = [_LocalWorker(each, options) for each in (worker, *others)]
        yield from dispatch(pool, cells, groups=[cell.group for cell in cells])


class _LocalWorker(PoolWorker):
    """The method has a process already, so a thread is enough to hand it its inputs."""

    def __init__(self, process: WorkerProcess, options: CellOptions) -> None:
        self._process = process
        self._options = options

    def start(self) -> None:
        self._process.describe()

    def __call__(self, cell: Cell) -> Attempt:
        return attempt_cell(self._process, cell, self._options)

    def interrupt(self) -> None:
        self._process.interrupt()


class _NodeJob(ExitStack):
    """On a Ray node: one worker for all of the cells that come its way."""

    def __init__(self, target: Target, folder: Path, options: CellOptions) -> None:
        super().__init__()
        self._target = target
        self._folder = folder
        self._options = options
        self._worker: WorkerProcess | None = None

    def __call__(self, portable: tuple[Callable[[], Cell], list[Path]]) -> Attempt:
        if self._worker is None:
            self._worker = self.enter_context(WorkerProcess(self._own_copy(), device=self._options.device))
        make_cell, _ = portable
        return attempt_cell(self._worker, make_cell(), self._options)

    def _own_copy(self) -> Target:
        if self._target.module:
            found = baseline_target(self._target.module, self._target.class_name)
            return replace(self._target, path=found.path, content=found.content)
        own = self.enter_context(scratch_folder()) / "method"
        shutil.copytree(shipped(self._folder), own)
        path = str(own / self._target.file)
        return replace(self._target, path=path, working_folder=str(own), found_at=time.time_ns())


def _on_ray(
    worker: WorkerProcess, cells: Sequence[Cell], options: CellOptions, engine: Engine, memory: float
) -> Generator[tuple[int, Attempt], None, None]:
    if ":" in options.device:
        raise InputError("Ray gives each worker its own GPUs. Use --device cuda, and --workers for how many.")
    target = worker.target
    with scratch_folder() as scratch:
        folder = scratch / "method"
        folder.mkdir()
        for name in named_files(target, worker.opened.sources) - {target.file}:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(target.root / name, folder / name)
        (folder / Path(target.path).name).write_bytes(target.content)
        yield from engine.map(
            _NodeJob(target, folder, options),
            [cell.portable() for cell in cells],
            device=options.device,
            memory=memory,
            groups=[cell.group for cell in cells],
            files=lambda portable: [folder, *portable[1]],
            lost=Attempt(failure=CellFailure("crashed", "Each Ray worker that took this cell died.")),
        )
