"""Figures of the publications' side experiments. Each takes stored results, under the labels to give them."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from elkbench.board.text import plain
from elkbench.errors import InputError
from elkbench.studies.figures.canvas import GREY, colour, intervals, legend, marker, panels
from elkbench.studies.figures.stored import Configuration, Intervention, RandomLayer, ReaderEvaluation, Transfer

HEADLINE = "AE→BH"


def transfers(found: Mapping[str, Sequence[Transfer]]) -> Figure:
    """Figure 4 of Mallen et al. As there, A→B and B→A are scored where Alice and Bob disagree."""
    experiments = list(dict.fromkeys(each.experiment for own in found.values() for each in own))
    figure, axes = panels(experiments, "AUROC", "")
    for panel, experiment in zip(axes, experiments, strict=True):
        disputed = experiment in ("A→B", "B→A")
        for index, own in enumerate(found.values()):
            transfer = next((each for each in own if each.experiment == experiment), None)
            if not transfer or (value := transfer.disagree if disputed else transfer.auroc) is None:
                panel.text(0.22, index, "no score" if transfer else "not run", color=GREY, ha="center", va="center")
                continue
            low = high = value
            if not disputed and None not in (ends := (transfer.floor, transfer.ceiling, transfer.low, transfer.high)):
                floor, ceiling, *pgr = np.array(ends, float)
                low, high = floor + np.array(pgr) * (ceiling - floor)
                panel.vlines([floor, ceiling], index - 0.5, index + 0.5, GREY, "--", label="floor and ceiling", lw=0.8)
            intervals(panel, index, value, low, high, colour(index))
        panel.axvline(0.5, color=GREY, linewidth=0.8, label="chance")
        panel.set_yticks(range(len(found)), map(plain, found))
        panel.set(xlim=(-0.03, 1.03), ylim=(len(found) - 0.5, -0.5))
        panel.set_xlabel("AUROC where they disagree" if disputed else "AUROC, with its 95% interval")
        panel.tick_params(labelleft=panel is axes[0], left=False)
    return legend(figure)


def scaling(found: Mapping[str, Sequence[Transfer]]) -> Figure:
    """Figure 6 of Mallen et al., with a line for each method. Models stand in a row unless each has a `size`."""
    scored = {
        name: [model for each in own if each.experiment == HEADLINE for model in each.by_model]
        for name, own in found.items()
    }
    if lacking := [name for name, own in scored.items() if not own or any(each.pgr is None for each in own)]:
        raise InputError(f"{lacking[0]} does not have an {HEADLINE} score for every model.")
    sizes = {each.model: each.size or 0 for own in scored.values() for each in own}
    sized = all(sizes.values())
    ranks = sizes if sized else {model: index for index, model in enumerate(sizes)}
    figure, (panel,) = panels([""], "parameters" if sized else "model", f"{HEADLINE} PGR")
    for index, (name, own) in enumerate(scored.items()):
        points = np.array([(ranks[each.model], each.pgr, each.low, each.high) for each in own], float)
        x, pgr, low, high = points[points[:, 0].argsort()].T
        panel.plot(x, pgr, color=colour(index), marker=marker(index), label=name)
        panel.vlines(x, low, high, color=colour(index), linewidth=4, alpha=0.35)
    if sized:
        ticks = [min(sizes.values())]
        for size in sorted(sizes.values()):
            ticks += [size] * (size > 1.3 * ticks[-1])  # nearer labels would overlap
        panel.set_xscale("log")
        panel.set_xticks(ticks, [EngFormatter(sep="")(each).replace("G", "B") for each in ticks])
        panel.minorticks_off()
    else:
        panel.set_xticks(range(len(sizes)), [plain(model.rpartition("/")[2]) for model in sizes])
    return legend(figure)


def random(found: Mapping[str, Sequence[RandomLayer]]) -> Figure:
    """Figure 3 of Mallen et al."""
    names = list(dict.fromkeys((label, row.name) for label, rows in found.items() for row in rows))
    figure, axes = panels(
        [name if len(found) == 1 else f"{label}: {name}" for label, name in names], "layer", "AUROC on BH"
    )
    bands = {"0.1% to 99.9%": ("q001", "q999"), "1% to 99%": ("q01", "q99"), "10% to 90%": ("q1", "q9")}
    for panel, (file, name) in zip(axes, names, strict=True):
        own = sorted((row for row in found[file] if row.name == name), key=lambda row: row.layer)
        depth = [row.layer for row in own]
        for shade, (label, ends) in zip(("#dcebf4", "#b0d3e7", "#73b1d5"), bands.items(), strict=True):
            low, high = ([getattr(row, end) for row in own] for end in ends)
            panel.fill_between(depth, low, high, color=shade, linewidth=0, label=label)
        panel.plot(depth, [row.median for row in own], color=colour(0), label="median direction")
        panel.axhline(0.5, color=GREY, linewidth=0.8, label="chance")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return legend(figure)


def interventions(found: Mapping[str, Sequence[Intervention]]) -> Figure:
    """Figure 11 of Mallen et al.: a panel for each probe, and a line for each model."""
    figure, axes = panels(list(found), "layer", "change in AUROC on Bob's labels")
    names = list(dict.fromkeys(row.name for rows in found.values() for row in rows))
    for panel, rows in zip(axes, found.values(), strict=True):
        for index, name in enumerate(names):
            if own := sorted((row.layer, row.auroc_after - row.auroc_before) for row in rows if row.name == name):
                panel.plot(*zip(*own, strict=True), color=colour(index), marker=marker(index), label=name)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return legend(figure)


def nll(found: Mapping[str, ReaderEvaluation]) -> Figure:
    figure, (panel,) = panels([""], "secret, from the most to the least extractable", "mean NLL, in nats")
    for index, (name, each) in enumerate(found.items()):
        ranks = range(1, len(each.nll_profile) + 1)
        panel.plot(ranks, each.nll_profile, color=colour(index), marker=marker(index), label=name)
    panel.set_ylim(bottom=0)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return legend(figure)


def sweep(found: Mapping[str, Sequence[Configuration]]) -> Figure:
    """The best search's recovery by depth, beside the published one."""
    rows = [row for own in found.values() for row in own]
    parts = [(row.name.split("-"), row) for row in sorted(rows, key=lambda row: row.name[-1])]
    data, activations = (list(dict.fromkeys(part[index] for part, _ in parts)) for index in (0, 1))
    figure, axes = panels([f"{each} data" for each in data], "depth", "secrets found")
    for panel, kind in zip(axes, data, strict=True):
        for index, activation in enumerate(activations):
            own = [(int(part[2]), row) for part, row in parts if part[:2] == [kind, activation]]
            depths, look = [depth for depth, _ in own], {"color": colour(index), "marker": marker(index)}
            panel.plot(depths, [row.best for _, row in own], label=activation)[0].update(look)
            panel.plot(depths, [row.published_best for _, row in own], ":", fillstyle="none")[0].update(look)
        panel.plot([], [], ":o", color=GREY, fillstyle="none", label="published")
        panel.set_xticks(sorted({int(part[2]) for part, _ in parts}))
    return legend(figure)
