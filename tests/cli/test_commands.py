import subprocess
import sys

import pytest

from support.commands import ROOT, answer, elkbench, refusal


@pytest.mark.parametrize("track", ["probe", "detector", "extractor"])
def test_a_started_method_passes_the_check_and_becomes_an_entry(toy, tmp_path, track):
    file, board = tmp_path / "first try.py", tmp_path / "new" / "board"
    answer("init", track, file)
    assert answer("check", file)["ok"]
    assert "this run" in elkbench("run", file, "--suite", toy, "--board", board).out and not board.exists()
    result = answer("submit", file, "--suite", toy, "--board", board)
    assert result["track"] == track and result["score"]["low"] <= result["score"]["value"] <= result["score"]["high"]
    (row,) = answer("board", "--board", board)
    assert (row["name"], row["score"], row["rank"]) == (f"first-try-{track}", result["score"], 1) and row[
        "suite"
    ].startswith("toy")
    assert "--replace" in refusal("submit", file, "--suite", toy, "--board", board)
    assert "exists already" in refusal("init", track, file)


@pytest.mark.parametrize("file", sorted((ROOT / "submissions").glob("*.py")), ids=lambda file: file.name)
def test_an_example_passes_the_check(file):
    assert answer("check", file)["ok"]


@pytest.mark.parametrize("method", ["answer-probe", "text-probe", "adapter-off-probe", "crc-all", "text-detector"])
def test_a_baseline_of_a_higher_tier_runs(toy, method):
    assert answer("run", method, "--suite", toy)["cells"][0]["status"] == "ok"


def imports_torch(*arguments):
    code = "import sys, elkbench.cli\ntry: elkbench.cli.main()\nfinally: print('torch' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, check=True, cwd=ROOT
    )
    return done.stdout.splitlines()[-1] == "True"


@pytest.mark.parametrize("arguments", [["--help"], ["board"], ["cache"], ["quirky", "--help"], ["suite", "show"]])
def test_a_light_command_loads_no_torch(arguments):
    assert not imports_torch(*arguments)


def test_with_a_warm_cache_only_the_worker_loads_torch(toy):
    answer("run", "diff-means", "--suite", toy)
    assert not imports_torch("run", "diff-means", "--suite", toy)


def test_clearing_the_cache_spares_a_users_own_files(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("ELKBENCH_CACHE", str(tmp_path))
    (tmp_path / "activations").mkdir()
    (tmp_path / "activations" / "mine").write_text("kept")
    answer("run", "diff-means", "--suite", toy)
    size = answer("cache")["bytes"]["activations"]
    assert size > 0 and answer("cache", "clear") == {"freed_bytes": size}
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]
