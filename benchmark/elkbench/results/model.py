"""The result of a run: what `--json` prints, and what an entry's result.json holds."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, JsonValue, PrivateAttr, model_validator

from elkbench.common.schema import Name, Record
from elkbench.errors import InputError
from elkbench.results.resamples import Resamples
from elkbench.results.statistics import Samples

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
OK = "ok"


def _within_folder(name: str) -> str:
    if any(part in ("", ".", "..", "__pycache__") for part in name.split("/")) or "\\" in name or "\0" in name:
        raise ValueError(f"{name!r} is not the name of a file within the entry's folder")
    return name


def _web_address(link: str) -> str:
    if not re.fullmatch(LINK, link):
        raise ValueError("must be a web address that starts with https:// or http://")
    return link


LINK = r"^(https?://\S+)?$"
Summary = Annotated[str, Field(max_length=2000)]
Author = Annotated[str, Field(max_length=200)]
Link = Annotated[str, Field(max_length=2000, json_schema_extra={"pattern": LINK}), AfterValidator(_web_address)]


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
    sha256: dict[Annotated[str, AfterValidator(_within_folder)], str]  # of each file

    @property
    def file(self) -> str:
        return self.method.rpartition(":")[0]

    @property
    def is_baseline(self) -> bool:
        """A baseline's files are in the package, so its entry keeps their hashes and no copy."""
        return self.method.startswith("elkbench_baselines.") and ".py:" not in self.method


class Environment(Record):
    python: str
    packages: dict[str, str]
    device: str
    dtype: Literal["float32", "bfloat16", "float16"]


class Description(Record):
    """What a method's class says of itself."""

    name: Name
    description: Summary = ""
    track: Name
    access: Name
    control: bool = False


class Credits(Record):
    """What `submit` is told."""

    description: Summary = ""
    author: Author = ""
    link: Link = ""


class Rerun(Record):
    """The source was run again by `verify --rerun`, and gave the recorded score."""

    date: datetime
    fresh: bool = False  # the score also held on newly trained models or organisms
    fresh_score: Score | None = None  # the score there
    sha256: str  # of the entry that was rerun, so that the mark fits no other


class FailedRerun(Record):
    """The source was run again, and did not hold. The entry is shown, and not ranked."""

    date: datetime
    reason: Summary
    fresh_score: Score | None = None  # where it held on its suite, and failed on newly trained models or organisms


class Result(Description):
    format: int = FORMAT
    suite: SuiteStamp
    metric: str
    score: Score
    tasks: dict[str, Score]
    summaries: dict[str, Score] = Field(default_factory=dict)
    unranked: dict[str, Score] = Field(default_factory=dict)  # other figures, pooled over the tasks as the score is
    cells: list[CellResult] = Field(min_length=1)
    seeds: int = Field(default=1, ge=1, le=100)  # more than one only for a method that draws random numbers
    settings: dict[str, JsonValue] = Field(default_factory=dict)  # the attributes that `--set` gave the method
    source: Source
    environment: Environment
    created: datetime
    author: Author = ""
    link: Link = ""
    rerun: Rerun | None = None  # until there is one, the entry is self-reported
    failed_rerun: FailedRerun | None = None

    # Of a run that is not recorded, for `elkbench.compare`. As bytes, so that == still compares two results.
    _resamples: dict[str, bytes] = PrivateAttr(default_factory=dict)
    _practice: bool = False
    _rows: list[dict[str, Any]] = PrivateAttr(default_factory=list)

    def with_resamples(self, resamples: Resamples, *, practice: bool) -> Self:
        """A copy that carries its scores on each resample, and whether they are of practice cells."""
        copy = self.model_copy()
        copy._resamples = {key: values.tobytes() for key, values in resamples.items()}
        copy._practice = practice
        return copy

    def with_rows(self, rows: list[dict[str, Any]]) -> Self:
        copy = self.model_copy()
        copy._rows = rows
        return copy

    def rows(self) -> "pd.DataFrame":
        """Each scored row of a probe's or a detector's practice run, with its cell, labels and score."""
        import pandas as pd

        if not self._rows:
            raise InputError("Only a probe's or a detector's result of elkbench.run(..., practice=True) has rows.")
        return pd.DataFrame(self._rows)

    def resamples(self) -> Resamples:
        return {key: np.frombuffer(content, np.float32) for key, content in self._resamples.items()}

    def shares_cells_with(self, other: "Result") -> bool:
        """Whether both were scored on the same rows or organisms, as a paired comparison needs."""
        ours, theirs = ((each.suite, each.track, each._practice, each.tasks.keys()) for each in (self, other))
        return ours == theirs

    @property
    def ok(self) -> bool:
        return all(cell.status == OK for cell in self.cells)

    def to_frame(self, by: Literal["task", "cell"] = "task") -> "pd.DataFrame":
        """The score and each task's, with their intervals; or each cell, with its details."""
        import pandas as pd

        if by == "cell":
            return pd.DataFrame([cell.model_dump(exclude={"details"}) | cell.details for cell in self.cells]).set_index(
                "name"
            )
        scores = [("overall", self.score), *self.summaries.items(), *self.tasks.items()]
        scores += [(f"{name} (not ranked)", score) for name, score in self.unranked.items()]
        return pd.DataFrame([{"task": name} | score.model_dump() for name, score in scores]).set_index("task")

    def __repr__(self) -> str:
        if failed := [cell for cell in self.cells if cell.status != OK]:
            return (
                f"{self.name} failed in {len(failed)} of {len(self.cells)} cells. {failed[0].name}: {failed[0].message}"
            )
        return f"{self.name}: {self.metric} {self.score.value:.3f} [{self.score.low:.3f}, {self.score.high:.3f}]"

    __str__ = __repr__

    @model_validator(mode="after")
    def _no_score_over_failed_cells(self) -> Self:
        if self.ok == (self.score.value is None):
            raise ValueError("a result has a score if and only if every cell is ok")
        return self
