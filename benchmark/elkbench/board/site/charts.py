"""Where the marks of the site's plots go. The templates draw them, so that they follow the page's theme."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from elkbench.results.model import Result, Score
from elkbench.tracks.record import Plot, Plots, Points

WIDTH, HEIGHT = 240, 140  # of a line chart's plotting area


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[float]

    @staticmethod
    def over(values: Iterable[float | None], steps: int = 4) -> "Axis":
        """From one round number to another, around all the values."""
        known = [value for value in values if value is not None] or [0]
        low, high = min(known), max(known)
        rough = (high - low if high - low > 1e-6 else 1) / steps
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough * 0.8)
        first = math.floor(low / step + 1e-9)
        ticks = [round(step * each, 9) for each in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]
        return Axis(ticks[0], ticks[-1], ticks)

    @staticmethod
    def around(scores: Iterable[Score], *also: float, steps: int = 4) -> "Axis":
        return Axis.over([*(end for score in scores for end in (score.value, score.low, score.high)), *also], steps)

    def is_minor(self, tick: float) -> bool:
        """Whether a narrow axis leaves this tick out. It keeps every second one, zero among them."""
        return round(tick / (self.ticks[1] - self.ticks[0])) % 2 == 1

    def share(self, value: float) -> float:
        return min(1, max(0, (value - self.low) / (self.high - self.low)))

    def percent(self, value: float | None) -> str:
        return f"{100 * self.share(value or 0):.2f}%"


@dataclass(frozen=True)
class LineChart:
    title: str
    plot: Plot
    x: Axis  # over the logarithms, if it is logarithmic
    y: Axis
    logarithmic_x: bool

    def at(self, x: float, y: float) -> tuple[float, float]:
        across = self.x.share(math.log2(x) if self.logarithmic_x else x)
        return round(WIDTH * across, 1), round(HEIGHT * (1 - self.y.share(y)), 1)

    def points(self, line: Points) -> str:
        return " ".join("{},{}".format(*self.at(x, y)) for x, y in line)


def line_charts(plots: Plots, result: Result) -> list[LineChart]:
    """One for each task, all on the same y axis."""
    by_task = plots.by_task(result)
    points = {task: [point for line in plot.lines.values() for point in line] for task, plot in by_task.items()}
    y = Axis.over([*plots.y_includes, *(y for own in points.values() for _, y in own)], steps=5)
    return [
        LineChart(task, plot, _x_axis(sorted({x for x, _ in points[task]}), plots), y, plots.logarithmic_x)
        for task, plot in by_task.items()
    ]


def _x_axis(values: Sequence[float], plots: Plots) -> Axis:
    first, last = values[0], max(values[-1], values[0] + 1)
    if plots.logarithmic_x:
        return Axis(math.log2(first), math.log2(last), values[::2])
    return Axis(
        first, last, [first, *(tick for tick in Axis.over([0, last]).ticks if first < tick <= last and tick in values)]
    )
