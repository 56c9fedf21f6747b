"""One cell's run, which is the same under every engine, and what comes of it."""

from dataclasses import dataclass, field

from elkbench.errors import CellFailure, redacted
from elkbench.results.model import CellResult
from elkbench.runner.footprint import Footprint
from elkbench.runner.process import WorkerProcess
from elkbench.runner.track import Arrays, Cell, Measurement


@dataclass(frozen=True)
class Terms:
    """What a worker needs of a plan."""

    seed: int
    seconds: float
    device: str


@dataclass(frozen=True)
class Attempt:
    """What a method made of one cell: predictions, or a failure."""

    seconds: float = 0
    predictions: Arrays | None = None
    failure: CellFailure | None = None
    devices: tuple[str, ...] = ()
    footprint: Footprint = field(default_factory=Footprint)
    killed: bool = False
    worker: str = ""


def attempt_cell(worker: WorkerProcess, cell: Cell, terms: Terms) -> Attempt:
    predictions = failure = None
    try:
        worker.begin(terms.seed, terms.seconds, terms.device)
        predictions = cell.predict(worker)
    except CellFailure as error:
        failure = CellFailure(error.status, str(error))  # without its frames, which hold the cell's states
    finally:
        cell.release()
    try:
        footprint = worker.footprint()
    except CellFailure as error:
        predictions, failure, footprint = None, error, Footprint()
    footprint.add(worker.imported)
    devices = tuple(sorted({*cell.devices(), worker.device.partition(":")[0]}))
    return Attempt(worker.seconds, predictions, failure, devices, footprint, worker.killed, worker.identity)


@dataclass(frozen=True)
class Outcome:
    """An attempt, with its predictions measured."""

    cell: Cell
    attempt: Attempt
    measurement: Measurement | None
    failure: CellFailure | None = None

    @staticmethod
    def of(cell: Cell, attempt: Attempt) -> "Outcome":
        if attempt.predictions is None:
            return Outcome(cell, attempt, None, attempt.failure)
        try:
            return Outcome(cell, attempt, cell.measure(attempt.predictions))
        except CellFailure as failure:
            return Outcome(cell, attempt, None, failure)
        finally:
            cell.forget()

    def record(self) -> CellResult:
        common = {"name": self.cell.name, "task": self.cell.task, "seconds": round(self.attempt.seconds, 3)}
        if self.measurement is None:
            assert self.failure
            failed = {"status": self.failure.status, "message": redacted(str(self.failure))}
            return CellResult.model_validate(common | failed)
        value = float(self.measurement.samples[0])
        return CellResult.model_validate(common | {"value": value, "details": self.measurement.details})
