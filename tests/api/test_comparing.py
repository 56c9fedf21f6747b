import shutil

import pytest

import elkbench
from support.boards import RECORDED
from support.commands import answer


def test_results_compare_as_their_entries_do(toy, tmp_path):
    results = [elkbench.run(name, toy) for name in ("diff-means", "lda")]
    for result in results:
        answer("submit", result.name, "--suite", toy, "--board", tmp_path)
    expected = answer("compare", "diff-means", "lda", "--board", tmp_path)[0]
    for pair in (results, [results[0], "lda"], ["diff-means", "probe/lda"]):
        assert elkbench.compare(*pair, board=tmp_path).loc["overall"].to_dict() | {"name": "overall"} == expected

    practice, scored = (elkbench.run("lda", toy, tasks="parity", practice=each) for each in (True, False))
    with pytest.raises(elkbench.InputError, match="same part"):
        elkbench.compare(practice, scored)


def test_an_own_board_is_compared_with_the_packaged_baselines(tmp_path):
    shutil.copytree(RECORDED / "results/mini/probe/crc", tmp_path / "results/mini/probe/crc")
    ours = elkbench.compare("crc", "lda", board=tmp_path, suite="mini")
    assert ours.equals(elkbench.compare("crc", "lda", board=RECORDED, suite="mini")) and not ours.tied["overall"]
    shown = answer("board", "--board", tmp_path, "--packaged", "--suite", "mini", "--track", "probe")
    assert "lda" in [row["name"] for row in shown]
