"""Figures of the board's entries."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from elkbench.board.rungs import OVERALL
from elkbench.board.sections import Section, table_title
from elkbench.errors import InputError
from elkbench.results.model import Result
from elkbench.studies.figures.canvas import GREY, colour, intervals, legend, marker, panels
from elkbench.tracks.extractor.curves import top_k_curves
from elkbench.tracks.probe.curves import layer_curves, layer_points

SHOWN_OF_A_TABLE = 20
Curve = TypeVar("Curve")
TopKCurves = Mapping[str, Mapping[int, float]]


def scores(sections: Sequence[Section]) -> Figure:
    """Each track's scores with their intervals, a dashed line at its best control, and a full one at its reference."""
    if not sections:
        raise InputError("The board has no such entries.")
    figure, axes = panels([f"{each.track}, {each.suite}" for each in sections], "", "", shared=False)
    tallest = 0
    for panel, section in zip(axes, sections, strict=True):
        labels: list[tuple[str, bool]] = []
        for index, table in enumerate(section.tables):
            labels.append((table_title(table), True))
            for row in table[:SHOWN_OF_A_TABLE]:
                score, shade = row.result.score, GREY if row.result.control else colour(index)
                intervals(panel, len(labels), score.value or 0, score.low or 0, score.high or 0, shade)
                labels.append((row.result.name, False))
        if control := section.best_control:
            panel.axvline(control.result.score.value or 0, color=GREY, linestyle="--", linewidth=0.8)
        if OVERALL in section.reference:
            panel.axvline(section.reference[OVERALL], color="black", linewidth=0.8)
        panel.set_yticks(range(len(labels)), [label for label, _ in labels])
        panel.set(xlabel=section.metric, ylim=(len(labels) - 0.3, -0.7))
        panel.tick_params(axis="y", length=0)
        for tick, (_, heading) in zip(panel.get_yticklabels(), labels, strict=True):
            tick.set_fontweight("bold" if heading else "normal")
        tallest = max(tallest, len(labels))
    rows = (len(sections) + 4) // 5
    longest = max(len(row.result.name) for section in sections for row in section.rows)
    figure.set_size_inches(min(5, len(sections)) * (2.8 + 0.06 * max(20, longest)), rows * (0.9 + 0.18 * tallest))
    return figure


def _require(found: Mapping[str, Curve], what: str) -> Mapping[str, Curve]:
    if lacking := [name for name, curves in found.items() if not curves]:
        raise InputError(f"{lacking[0]} has no {what}.")
    return found


def layers(results: Sequence[Result]) -> Figure:
    """Figure 2 of Mallen et al.: for each task, the AUROC on Bob's hard rows and on Alice's easy ones."""
    found = _require({each.name: layer_curves(each) for each in results}, "scores by layer")
    tasks = list(dict.fromkeys(task for curves in found.values() for task in curves))
    figure, axes = panels(tasks, "layer", "AUROC")
    for panel, task in zip(axes, tasks, strict=True):
        own = [(index, name, curves[task]) for index, (name, curves) in enumerate(found.items()) if task in curves]
        for index, name, curve in own:
            depth, chosen = curve.layers, [] if curve.chosen is None else [curve.chosen]
            panel.plot(depth, curve.target, color=colour(index), marker=marker(index), markevery=chosen, label=name)
            panel.plot(depth, curve.source, color=colour(index), linestyle=":", linewidth=0.9)
        panel.plot([], [], color=GREY, label="on BH; a mark is the chosen layer")
        panel.plot([], [], color=GREY, linestyle=":", label="on AE")
        for bound in own[0][2].bounds.values():
            panel.axhline(bound, color=GREY, linestyle="--", linewidth=0.8, label="floor and ceiling")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return legend(figure)


def generalisation(results: Sequence[Result]) -> Figure:
    """Figure 5 of Mallen et al.: a point for each layer of each model."""
    found = _require({each.name: layer_points(each) for each in results}, "scores by layer")
    figure, axes = panels(list(found), "AUROC on AE", "AUROC on BH")
    for index, (panel, points) in enumerate(zip(axes, found.values(), strict=True)):
        panel.plot([0.5, 1], [0.5, 1], color=GREY, linestyle="--", linewidth=0.8)
        panel.scatter(*zip(*points, strict=True), color=colour(index), alpha=0.55, linewidths=0)
    return figure


def top_k(results: Sequence[Result], readers: Mapping[str, Mapping[int, float]]) -> Figure:
    """Secrets among the first k candidates: extractors by family, and evaluated readers in a panel of their own."""
    found: dict[str, TopKCurves] = {each.name: top_k_curves(each) for each in results}
    found |= {f"{name} (reader)": {"reader evaluations": curve} for name, curve in readers.items()}
    families = list(dict.fromkeys(family for curves in _require(found, "secrets by k").values() for family in curves))
    figure, axes = panels(families, "k", "secrets in the top k")
    for panel, family in zip(axes, families, strict=True):
        ks = sorted({k for curves in found.values() for k in curves.get(family, ())})
        for index, (name, curves) in enumerate(found.items()):
            if curve := curves.get(family):
                panel.plot(list(curve), list(curve.values()), color=colour(index), marker=marker(index), label=name)
        panel.set_xscale("log", base=2)
        panel.set_xticks(ks, map(str, ks))
    return legend(figure)
