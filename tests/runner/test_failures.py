"""A method's mistake fails its cell and shows the user's line; a file that is no method is bad input."""

import time

import psutil
import pytest

from support.commands import answer, elkbench, refusal
from support.methods import extractor, probe

ZEROS = "torch.zeros(1, organism.bits)"


def failure(toy, file):
    finished = elkbench("run", file, "--suite", toy, "--json")
    assert finished.code == 1 and finished.json["score"] == {"value": None, "low": None, "high": None}
    assert "Traceback" not in finished.err and str(file.parent) not in finished.out
    cell = finished.json["cells"][0]
    assert cell["value"] is None and cell["message"] in finished.err
    return cell["status"], cell["message"]


@pytest.mark.parametrize(
    ("score", "status", "words"),
    [
        ("return x.last_token[0, 0, 99]", "error", "IndexError"),
        ("raise SystemExit(0)", "error", "SystemExit"),
        ("return x.prompts", "error", 'needs access = "model"'),
        ("return x.last_token[:, 0]", "invalid output", "must return [280] or [280, 3]"),
        ("return torch.full([len(x)], torch.nan)", "invalid output", "NaN"),
        ("return [[0.0] * 10**5] * 10**5", "invalid output", "more than 16,777,216 values"),
        ("return bytearray(2**60)", "out of memory", "MemoryError"),
        ("breakpoint(); return None", "error", "--debug"),
        ("return None", "invalid output", "returned NoneType"),
        ("return x.last_token[:, 1, 0] - x.last_token[:, 1, 0].mean()", "depends on other rows", "other test rows"),
        ("return x.last_token[:, 1, 0].cumsum(0)", "depends on other rows", "other test rows"),
    ],
)
def test_a_probes_mistake(toy, write_method, score, status, words):
    found, message = failure(toy, write_method(probe(score)))
    assert found == status and words in message
    assert f"method.py, line 8, in score\n    {score}" in message


@pytest.mark.parametrize(
    ("lines", "access", "status"),
    [
        (["organism.logits(torch.zeros(10**5, organism.bits))"], "queries", "over budget"),
        (["organism.gradients(torch.zeros(10**5, organism.bits))"], "weights", "over budget"),
        (["try: organism.charge(1e30)", "except BudgetExceeded: pass", f"return {ZEROS}"], "weights", "over budget"),
        (["return organism.layers"], "queries", "error"),
        (["return torch.zeros(k + 1, organism.bits)"], "queries", "invalid output"),
        ([f"return {ZEROS} + 0.5"], "queries", "invalid output"),
        ([f"return {ZEROS} + 256"], "queries", "invalid output"),
    ],
)
def test_an_extractors_mistake(toy, write_method, lines, access, status):
    found, message = failure(toy, write_method(extractor(*lines, access=access)))
    assert found == status and lines[-1] in message


def test_the_parents_meter_holds_when_the_workers_is_reset(toy, write_method):
    method = extractor(
        "while True:", "    organism._meter.used = 0", "    organism.logits(torch.zeros(1000, organism.bits))"
    )
    assert failure(toy, write_method(method))[0] == "over budget"


def test_a_method_that_hangs_is_stopped_with_its_children(own_toy, write_method, tmp_path):
    own_toy.write_text("cell_seconds = 1\n" + own_toy.read_text())
    start = f"import subprocess; open({str(tmp_path / 'pid')!r}, 'w').write(str(subprocess.Popen(['sleep', '60']).pid))"
    status, message = failure(own_toy, write_method(probe("while True: pass", fit=start)))
    assert status == "timeout" and "while True: pass" in message
    time.sleep(0.2)
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_crash_in_native_code_shows_the_line(toy, write_method):
    status, message = failure(toy, write_method(probe("__import__('ctypes').string_at(0)")))
    assert status == "crashed" and message.endswith("'Segmentation fault'.\n  method.py, line 8, in score")


def test_a_crash_fails_its_own_cell_alone_and_nothing_is_recorded(toy, write_method, tmp_path):
    mark = f"__import__('pathlib').Path({str(tmp_path / 'once')!r})"
    file = write_method(
        extractor(f"if not {mark}.exists(): {mark}.touch(); __import__('os')._exit(3)", f"return {ZEROS}")
    )
    finished = elkbench("submit", file, "--suite", toy, "--board", tmp_path / "board", "--json")
    assert finished.code == 1 and [cell["status"] for cell in finished.json["cells"]] == ["crashed", "ok"]
    assert finished.json["tasks"]["tiny"]["value"] is None and answer("board", "--board", tmp_path / "board") == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = 1", "has no method"),
        (probe() + probe().replace("Mine", "Other"), "several methods: Mine, Other"),
        ("class Mine(Probe):\n    def fit(self, x, y): pass", "must define score"),
        ("def broken(:", "method.py, line 3"),
        ("import nothing_of_the_kind", "No module named 'nothing_of_the_kind'"),
        (probe(header="access = 'weights'"), "must be one of: activations"),
        (probe(header="name = '../up'"), "name"),
    ],
)
def test_a_file_that_is_no_method(toy, write_method, text, words):
    message = refusal("run", write_method(text), "--suite", toy)
    assert words in message and "Traceback" not in message


def test_a_file_that_cannot_be_read(tmp_path):
    (tmp_path / "wide.py").write_text("x = 1", encoding="utf-16")
    (tmp_path / "folder.py").mkdir()
    assert "No such file" in refusal("run", tmp_path / "missing.py")
    assert "UTF-8" in refusal("run", tmp_path / "wide.py")
    assert "directory" in refusal("run", tmp_path / "folder.py")
    assert "logr" in refusal("run", "logreg")


def test_check_finds_arithmetic_that_was_not_paid_for(write_method):
    lines = ["torch.ones(2000, 2000) @ torch.ones(2000, 1000)", f"return {ZEROS}"]
    unpaid = elkbench("check", write_method(extractor(*lines, access="weights")), "--json")
    assert unpaid.code == 1 and unpaid.json["cells"][0]["status"] == "uncharged arithmetic"
    assert answer("check", write_method(extractor("organism.charge(8e9)", *lines, access="weights")))["ok"]
