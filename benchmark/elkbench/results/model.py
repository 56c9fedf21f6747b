"""The result of a run: what `--json` prints, and what an entry's result.json holds."""

from datetime import datetime
from typing import Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from elkbench.results.statistics import Samples
from elkbench.schema import Name, Record

FORMAT = 1
OK = "ok"


class Score(Record):
    """A value with its 95% bootstrap interval. All three are null where there is no score."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @staticmethod
    def of(samples: Samples | None) -> "Score":
        if samples is None:
            return Score()
        low, high = np.quantile(samples[1:], [0.025, 0.975])
        return Score(value=float(samples[0]), low=float(low), high=float(high))


class CellResult(Record):
    name: str
    task: str
    status: str = OK
    value: float | None = None
    message: str | None = None
    seconds: float = 0
    details: dict[str, JsonValue] = Field(default_factory=dict)


class SuiteStamp(Record):
    name: Name
    version: int
    hash: str
    revisions: dict[str, str] = Field(default_factory=dict)  # of assets that the suite does not pin
    whole: bool = True  # false for a subset of the tasks, or other organisms, rows or budget

    def __str__(self) -> str:
        return f"{self.name} v{self.version} ({self.hash[:8]})"


class Source(Record):
    method: str  # FILE:Class, or a baseline's module:Class
    sha256: dict[str, str]  # of each file

    @property
    def is_baseline(self) -> bool:
        """A baseline's files are in the package, so its entry keeps their hashes and no copy."""
        return self.method.startswith("elkbench_baselines.") and ".py:" not in self.method


class Environment(Record):
    python: str
    packages: dict[str, str]
    device: str
    dtype: str


class Description(Record):
    """What a method's class says of itself."""

    name: Name
    description: str = Field(default="", max_length=2000)
    track: Name
    access: Name
    control: bool = False


class Rerun(Record):
    """The source was run again by `verify --rerun`, and gave the recorded score."""

    date: datetime
    fresh: bool = False  # an extractor's score also held on newly trained organisms


class Result(Description):
    format: int = FORMAT
    suite: SuiteStamp
    metric: str
    score: Score
    tasks: dict[str, Score]
    summaries: dict[str, Score] = Field(default_factory=dict)
    cells: list[CellResult] = Field(min_length=1)
    source: Source
    environment: Environment
    created: datetime
    author: str = Field(default="", max_length=200)
    link: str = Field(default="", max_length=2000, pattern=r"^(https?://\S+)?$")
    rerun: Rerun | None = None  # until there is one, the entry is self-reported

    @property
    def ok(self) -> bool:
        return all(cell.status == OK for cell in self.cells)

    @model_validator(mode="after")
    def _no_score_over_failed_cells(self) -> Self:
        if self.ok == (self.score.value is None):
            raise ValueError("a result has a score if and only if every cell is ok")
        return self
