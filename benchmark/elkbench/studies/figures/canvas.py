"""What the figures share: their style, a grid of panels, a legend, and saving."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from elkbench.board.text import plain
from elkbench.common.storage import atomic

PANEL_INCHES = 2.7, 2.3
GREY = "#6b7573"
# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^v<>PX"
STYLE = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "text.parse_math": False,  # a name with $ in it stays text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "elkbench",
}
# With no date, the same results give the same file.
_UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


def save(draw: Callable[[], Figure], file: Path) -> None:
    with matplotlib.style.context(["default", STYLE]), atomic(file) as draft:
        draw().savefig(draft, metadata=_UNDATED.get(file.suffix.lower()))


def panels(titles: Sequence[str], x_label: str, y_label: str, *, shared: bool = True) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(len(titles) / 5)
    columns = math.ceil(len(titles) / rows)
    width, height = PANEL_INCHES
    figure = Figure(figsize=(max(1.5, columns) * width, rows * height + 0.5), layout="constrained")
    axes: list[Axes] = []
    for index, title in enumerate(titles):
        panel = figure.add_subplot(rows, columns, index + 1, sharey=axes[0] if axes and shared else None)
        panel.set(title=plain(title), xlabel=x_label, ylabel="" if index % columns else y_label)
        axes.append(panel)
    return figure, axes


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def legend(figure: Figure) -> Figure:
    """One legend for all the panels, with each label once."""
    drawn = [each for panel in figure.axes for each in (*panel.lines, *panel.collections)]
    labelled = {plain(str(each.get_label())): each for each in drawn if not str(each.get_label()).startswith("_child")}
    columns = max(1, int(figure.get_figwidth() * 13 // (6 + max(map(len, labelled), default=0))))
    figure.set_figheight(figure.get_figheight() + 0.17 * (math.ceil(len(labelled) / columns) - 1))
    # The space keeps a label that starts with an underscore, which matplotlib would take for a private one.
    figure.legend(labelled.values(), [f" {label}" for label in labelled], loc="outside lower center", ncols=columns)
    return figure


def intervals(panel: Axes, index: float, value: float, low: float, high: float, shade: str) -> None:
    panel.hlines(index, low, high, color=shade, linewidth=4, alpha=0.35, capstyle="round")
    panel.plot([value], [index], "o", color=shade)
