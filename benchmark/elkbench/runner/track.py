"""What a track is, and what it can do with the method under test."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from elkbench.common.hardware import Hardware
from elkbench.common.schema import lookup
from elkbench.errors import CellFailure, InputError
from elkbench.results.statistics import Samples
from elkbench.suites.model import Suite

if TYPE_CHECKING:
    import pandas as pd

WORKER_BYTES = 500_000_000

Arrays = dict[str, NDArray[Any]]
Spec = TypeVar("Spec")


@dataclass(frozen=True)
class Plan:
    """What to score a method on."""

    suite: Suite
    tasks: tuple[str, ...] = ()  # empty for all
    practice: bool = False  # validation rows and practice organisms, in place of the scored ones
    hardware: Hardware = field(default_factory=Hardware)
    seeds: int | None = None  # of a method that draws random numbers; by default, as the suite asks
    debug: bool = False  # the method runs in this process

    @cached_property
    def suite_hash(self) -> str:
        return self.suite.hash()

    def pick(self, named: Sequence[tuple[Spec, tuple[str, ...]]], track: str) -> list[Spec]:
        """Of a track's specs, each with the names that it goes by, those that `tasks` asks for."""
        if not named:
            raise InputError(f"The suite {self.suite.name} has nothing for the {track} track.")
        for task in self.tasks:
            lookup(task, {name: None for _, names in named for name in names}, f"{track} task")
        return [spec for spec, names in named if not self.tasks or set(names) & set(self.tasks)]


class InputProvider(ABC):
    """An argument of a call whose data stays in the parent process until the method asks for it."""

    # "module:function". In the worker it is called with an `InputClient`, and returns what the method is handed.
    builder: ClassVar[str]
    on_the_clock = True  # whether the time taken to answer counts against the method

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All that the worker is told at first."""

    @abstractmethod
    def serve(self, request: Any, arrays: Arrays) -> "tuple[Any, Arrays] | InputProvider":
        """Answer `InputClient.ask`: with a JSON value and arrays, or with another provider."""


@dataclass(frozen=True)
class Returned:
    array: NDArray[Any]
    where: str  # the user's own `return` line
    usage: Mapping[str, Any] = field(default_factory=dict)

    def invalid(self, fault: str, status: str = "invalid output") -> CellFailure:
        return CellFailure(status, f"{fault}\n{self.where}")

    def require_finite(self, function: str) -> None:
        if count := int((~np.isfinite(self.array)).sum()):
            raise self.invalid(f"{function} returned NaN or infinity in {count} of {self.array.size} values.")


class MethodHandle(Protocol):
    """A fresh instance of the method, in another process."""

    @property
    def access(self) -> str: ...

    @property
    def device(self) -> str: ...

    def call(
        self,
        function: str,
        *arguments: InputProvider | NDArray[Any] | int,
        returns: bool = True,
        on_copy: bool = False,
    ) -> Returned:
        """Call a function of the method. Its random generators are seeded first, with the same seed for each call.

        A call `on_copy` leaves the method as it was. `usage["drew"]` says whether a call drew random numbers.
        """


@dataclass(frozen=True)
class Measurement:
    samples: Samples
    details: dict[str, Any]
    unranked: Mapping[str, Samples] = field(default_factory=dict)  # other figures, each pooled as `samples` are


class Cell(ABC):
    """One model and dataset, or one organism: the unit of caching, resuming, failing and distributing."""

    name: str
    task: str

    @property
    def key(self) -> str:
        """Tells it from every other cell of its suite and track."""
        return self.name

    @property
    def group(self) -> Hashable:
        """Cells of one group share what a worker downloads or computes."""
        return self.name

    def memory(self, access: str) -> float:
        """About how many bytes a worker needs for it."""
        return WORKER_BYTES

    @abstractmethod
    def portable(self) -> "tuple[Callable[[], Cell], list[Path]]":
        """For another machine: a picklable maker of a cell that can `predict`, and the local files that it needs."""

    @abstractmethod
    def predict(self, subject: MethodHandle) -> Arrays:
        """Run the method, and return its checked predictions."""

    @abstractmethod
    def measure(self, predictions: Arrays) -> Measurement:
        """Score predictions, with no model and none of the method's code."""

    def table(self, predictions: Arrays) -> "pd.DataFrame | None":
        """Each scored row with its score, for error analysis. None where a cell has no rows."""
        return None

    def revisions(self) -> dict[str, str]:
        """The commits of unpinned assets."""
        return {}

    def devices(self) -> set[str]:
        """The devices that computed the inputs."""
        return set()

    def release(self) -> None:  # noqa: B027
        """Free what `predict` loaded."""

    def forget(self) -> None:  # noqa: B027
        """Free what `measure` loaded, so that memory does not grow with the suite."""


Measured = Sequence[tuple[Cell, Measurement]]


class Track(ABC):
    name: str
    metric: str
    # How far a rerun's score may be from the record. Another CPU's rounding can tip a choice of layer or a search.
    tolerance: float
    no_score = "no score", "The task has no score."  # a cell's status and message, if there is no headline
    uses_suite_seeds = True  # whether a suite's `seeds` holds for this track

    def metric_of(self, cells: Sequence[Cell]) -> str:
        """The name of the score, where that depends on the cells."""
        return self.metric

    def seeds(self, plan: Plan) -> int:
        return plan.seeds or (plan.suite.seeds if self.uses_suite_seeds else 1)

    @abstractmethod
    def cells(self, plan: Plan) -> Sequence[Cell]: ...

    def task_score(self, measured: Measured) -> Samples | None:
        """One column of the board."""
        return mean(measured)

    @abstractmethod
    def headline(self, measured: Measured) -> tuple[Samples | None, dict[str, Samples]]:
        """The ranked score, and any others to show beside it."""


def mean(measured: Measured) -> Samples:
    return np.asarray(np.mean([measurement.samples for _, measurement in measured], axis=0))


def by_task(measured: Measured) -> dict[str, Measured]:
    tasks = dict.fromkeys(cell.task for cell, _ in measured)
    return {task: [pair for pair in measured if pair[0].task == task] for task in tasks}
