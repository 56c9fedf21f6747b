import json
from xml.etree import ElementTree

import pytest

from elkbench.results.model import Result
from elkbench.studies.figures import of_entries, of_studies
from elkbench.studies.figures.stored import read_stored
from support.boards import HOSTILE, RECORDED, hostile_board
from support.commands import answer, elkbench, refusal

MINI = RECORDED / "results" / "mini"


def recorded(name):
    return Result.model_validate_json((MINI / name / "result.json").read_bytes())


def saved(file, value):
    file.write_text(json.dumps(value))
    return file


@pytest.fixture(scope="module")
def studies(toy, tmp_path_factory):
    """What the study commands really print."""
    folder = tmp_path_factory.mktemp("studies")
    commands = {"transfer": ["diff-means"], "random": ["--directions", 20], "intervene": ["diff-means", "--rows", 20]}
    return {
        name: saved(folder / f"{name}.json", answer("quirky", name, *arguments, "--suite", toy))
        for name, arguments in commands.items()
    }


def test_the_layers_figure_plots_the_recorded_values():
    result = recorded("probe/logr")
    for panel, cell in zip(of_entries.layers([result]).axes, result.cells, strict=True):
        line = panel.lines[0]
        assert panel.get_title() == cell.task and line.get_ydata() == pytest.approx(cell.details["auroc_by_layer"])
        assert line.get_ydata()[line.get_markevery()[0]] == pytest.approx(cell.value, abs=1e-4)


def test_the_top_k_figure_starts_at_each_familys_score():
    result = recorded("extractor/neuron-hillclimb")
    starts = {
        panel.get_title(): panel.lines[0].get_xydata()[0].tolist() for panel in of_entries.top_k([result], {}).axes
    }
    assert starts == {task: [16, pytest.approx(score.value)] for task, score in result.tasks.items()}


def test_the_transfers_figure_plots_the_stored_values(studies):
    figure = of_studies.transfers(read_stored([studies["transfer"]], "quirky transfer"))
    for panel, stored in zip(figure.axes, json.loads(studies["transfer"].read_text()), strict=True):
        key = "disagree" if stored["experiment"] in ("A→B", "B→A") else "auroc"
        assert panel.lines[0].get_xdata()[0] == stored[key]


def test_scaling_orders_the_models_by_size(studies, tmp_path):
    stored = json.loads(studies["transfer"].read_text())
    for each in stored:
        each["by_model"] = [{"model": str(n), "size": 10.0**n, "pgr": n / 10, "low": 0, "high": 1} for n in (9, 7, 8)]
    figure = of_studies.scaling(read_stored([saved(tmp_path / "a.json", stored)], "quirky transfer"))
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[1e7, 0.7], [1e8, 0.8], [1e9, 0.9]]


def test_every_figure_is_drawn_in_some_format(studies, tmp_path):
    reader = saved(tmp_path / "_reader.json", {"secrets_in_top": {"16": 1, "64": 2}, "nll_profile": [3, 5, 9]})
    sweep = saved(tmp_path / "sweep.json", [{"name": "hard-relu2-3", "best": 3, "published_best": 0.5}])
    figures = {
        "scores.png": ["--track", "extractor", "--board", RECORDED],
        "generalisation.svg": ["crc", "--board", RECORDED],
        "top-k.PDF": [reader, "--board", RECORDED],
        "transfers.svg": [studies["transfer"]],
        "scaling.pdf": [studies["transfer"]],
        "random.png": [studies["random"]],
        "interventions.svg": [studies["intervene"]],
        "nll.svg": [reader],
        "sweep.svg": [sweep],
    }
    starts = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}
    for name, arguments in figures.items():
        answer("figure", name[:-4], *arguments, "--out", tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(starts[name[-3:].lower()])
    assert "_reader" in (tmp_path / "nll.svg").read_text()


def test_users_text_stays_text(tmp_path):
    text = HOSTILE[0][-20:] + r" $\nonsense{$ --> "
    board, out = hostile_board(tmp_path, text), tmp_path / "scores.svg"
    answer("figure", "scores", "--board", board, "--out", out)
    assert not [element for element in ElementTree.parse(out).iter() if "script" in element.tag]


def test_wrong_input_is_named_and_nothing_is_lost(studies, tmp_path):
    out, layers = tmp_path / "a.svg", ["figure", "layers", "--board", RECORDED, "--suite", "mini"]
    assert "no probe entry named 'gcg'" in refusal(*layers, "gcg", "--out", out)
    assert "text-probe has no scores by layer" in refusal(*layers, "text-probe", "--out", out)
    assert ".png, .svg or .pdf" in refusal(*layers, "logr", "--out", tmp_path / "a.jpg")
    assert "`elkbench quirky transfer --json`" in refusal("figure", "transfers", studies["random"], "--out", out)
    assert list(tmp_path.iterdir()) == []
    out.write_text("mine")
    assert "--replace" in refusal("figure", "random", studies["random"], "--out", out) and out.read_text() == "mine"
    assert elkbench("figure", "random", studies["random"], "--out", out, "--replace").code == 0
