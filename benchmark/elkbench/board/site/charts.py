"""Where the marks of the site's plots go. The templates draw them, so that they follow the page's theme."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from elkbench.board.curves import layer_curves, top_k_curves
from elkbench.results.model import Result, Score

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

    def share(self, value: float) -> float:
        return min(1, max(0, (value - self.low) / (self.high - self.low)))

    def percent(self, value: float | None) -> str:
        return f"{100 * self.share(value or 0):.2f}%"


@dataclass(frozen=True)
class LineChart:
    title: str
    x: Axis
    y: Axis
    x_labels: Sequence[str]
    lines: dict[str, Sequence[tuple[float, float]]]  # by CSS class
    summary: str
    dots: Sequence[tuple[float, float]] = field(default_factory=list)

    def at(self, x: float, y: float) -> tuple[float, float]:
        return round(WIDTH * self.x.share(x), 1), round(HEIGHT * (1 - self.y.share(y)), 1)

    def points(self, line: str) -> str:
        return " ".join("{},{}".format(*self.at(x, y)) for x, y in self.lines[line])


def layer_charts(result: Result) -> list[LineChart]:
    curves, charts = layer_curves(result), []
    y = Axis.over([1, *(min(*each.source, *each.target, each.floor) for each in curves.values())], steps=5)
    for task, curve in curves.items():
        last = max(2, len(curve.target))
        ticks = [1, *(tick for tick in Axis.over([0, last]).ticks if 1 < tick <= last and tick % 1 == 0)]
        lines: dict[str, Sequence[tuple[float, float]]] = {
            "floor": [(1, curve.floor), (last, curve.floor)],
            "ceiling": [(1, curve.ceiling), (last, curve.ceiling)],
            "source": list(enumerate(curve.source, 1)),
            "target": list(enumerate(curve.target, 1)),
        }
        dots = [(curve.chosen, curve.target[curve.chosen - 1])] if curve.chosen else []
        best = max(curve.target)
        summary = "".join(f"Chosen: layer {layer}, {value:.2f}. " for layer, value in dots)
        summary += f"Best: layer {curve.target.index(best) + 1}, {best:.2f}."
        charts.append(LineChart(task, Axis(1, last, ticks), y, [f"{tick:g}" for tick in ticks], lines, summary, dots))
    return charts


def top_k_charts(result: Result) -> list[LineChart]:
    curves, charts = top_k_curves(result), []
    most = max([16, *(max(curve.values()) for curve in curves.values())])
    y = Axis(0, most, [most * quarter / 4 for quarter in range(5)])
    for task, curve in curves.items():
        ks, dots = list(curve), [(math.log2(k), found) for k, found in curve.items()]
        x = Axis(dots[0][0], max(dots[-1][0], dots[0][0] + 1), [place for place, _ in dots[::2]])
        summary = ", ".join(f"{curve[k]:.1f} in the top {k:,}" for k in dict.fromkeys([ks[0], ks[-1]])) + "."
        charts.append(LineChart(task, x, y, [f"{k:,}" for k in ks[::2]], {"target": dots}, summary, dots))
    return charts
