"""What a track says of itself: all that the board, the site, `init`, `check` and `verify --fresh` need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from elkbench.common.schema import Name, Record
from elkbench.results.model import CellResult, Result

if TYPE_CHECKING:
    from elkbench.runner.pools import Engine

# As `module:name`, so that reading a record imports neither torch nor pandas.
Import = Annotated[str, StringConstraints(pattern=r"^[\w.]+:\w+$")]
Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9a-f]{6}$")]
LineStyle = Literal["target", "source", "floor", "ceiling"]  # thick, thin, dotted and dashed
Points = Sequence[tuple[float, float]]
Details = TypeVar("Details", bound=BaseModel)


@dataclass(frozen=True)
class Plot:
    """The curves of one task."""

    lines: dict[LineStyle, Points]
    summary: str
    dots: Points = field(default_factory=list)


class Plots(Record):
    """A row of line charts on an entry's page."""

    title: str
    x_label: str
    y_label: str
    legend: dict[LineStyle, str]
    y_includes: tuple[float, ...]  # values that the y axis always reaches
    logarithmic_x: bool = False
    by_task: Callable[[Result], dict[str, Plot]]


class Published(Record):
    """A publication's own figures. None of them is a measurement by elkbench."""

    source: str
    link: str
    caveat: str
    figures: dict[str, dict[str, float]]  # by method, then by task, or by HEADLINE_FIGURE

    @property
    def columns(self) -> list[str]:
        return list(next(iter(self.figures.values())))

    def written(self, name: str) -> list[str]:
        """A method's figures, with the digits that were published."""
        return [f"{value:.{2 if round(value, 2) == value else 3}f}" for value in self.figures[name].values()]


HEADLINE_FIGURE = "published"


@dataclass(frozen=True)
class FreshOptions:
    """What `verify --fresh` hands to a track's `fresh_suite`."""

    folder: Path  # for what it makes. After an interruption it gets the same one, and it is removed at the end
    count: int  # --count
    recipes: Sequence[str]  # --family
    engine: "Engine"
    device: str


class TrackRecord(Record):
    name: Name
    question: str  # the track, in a sentence
    score_note: str  # what its score means
    tiers: dict[Name, str]  # what each access tier gives, from the narrowest
    cells_are: str  # in the plural, as in "rerun on fresh models"
    budgeted: bool = False  # whether it takes --budget and --organisms

    scoring: Import  # a subclass of `runner.track.Track`
    starter: Path  # what `init` writes. Its class is named My<Track>
    smoke_suite: Import  # () -> Suite: what `check` runs, with no download
    # (Suite, FreshOptions) -> Suite | None: the same tasks on cells that nobody has seen, if the suite can have any.
    fresh_suite: Import | None = None

    digits: int = Field(default=3, ge=1, le=6)
    scale: tuple[float, float] = (0, 1)  # a worthless score, and a perfect one
    colours: tuple[Colour, Colour] = ("#0b7268", "#4fd1bf")  # on a light page, and on a dark one
    unlisted: tuple[str, ...] = ()  # summaries that get no column on the board
    cell_score: Callable[[CellResult], float] = lambda cell: cell.value or 0  # on the scale of the track's score
    facts: Callable[[Sequence[CellResult]], dict[str, str]] = lambda cells: {}  # a task's columns in a run's report
    plots: Plots | None = None
    citation: tuple[str, str] | None = None  # the title and the link of the work that its published methods are from
    published: Callable[[str, set[str]], Published | None] = lambda suite, tiers: None


def details_by_task(result: Result, shape: type[Details]) -> dict[str, list[Details]]:
    """Nothing, unless every cell has details of this shape: an entry can come from anyone."""
    found: dict[str, list[Details]] = {}
    try:
        for cell in result.cells:
            found.setdefault(cell.task, []).append(shape.model_validate(cell.details))
    except ValidationError:
        return {}
    return found
