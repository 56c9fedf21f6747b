"""What `submit` records, and what it refuses to."""

import json

import pytest

from support.commands import answer, elkbench, refusal
from support.methods import probe

TOKEN = "hf_" + "a1" * 17


@pytest.fixture
def where(toy, tmp_path):
    return "--suite", toy, "--board", tmp_path / "board"


def test_an_entry_has_its_credits_and_the_next_step_is_told(write_method, where, tmp_path):
    credits = {"author": "A. Reader", "link": "https://example.org/paper", "description": "One feature."}
    finished = elkbench("submit", write_method(probe()), *where, *(f"--{key}={own}" for key, own in credits.items()))
    result = json.loads(next(tmp_path.rglob("result.json")).read_text())
    assert credits.items() <= result.items() and result["rerun"] is None
    assert "pull request" in finished.err and "self-reported" in finished.err


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--link=javascript:alert(1)", "web address"),
        ("--author=" + "a" * 201, "200"),
        ("--description=" + "a" * 2001, "2000"),
    ],
    ids=["link", "author", "description"],
)
def test_bad_credits_cost_no_run(write_method, where, option, words):
    assert words in refusal("submit", write_method(probe(fit="raise Exception")), *where, option)


def test_an_entry_has_all_that_it_needs_to_be_rerun_and_no_hidden_file(write_method, where, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    files = {"lib/deep.py": "", "datasets.py": "OWN = 1", "layer.txt": "1", ".env": TOKEN, "unused.py": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    from safetensors.torch import save_file, torch

    save_file({"weight": torch.ones(32)}, tmp_path / "direction.safetensors")
    text = """
        import os, sys, datasets, safetensors.torch
        sys.path.insert(0, os.path.dirname(__file__) + "/lib")
        class Mine(Probe):
            def fit(self, x, y):
                import deep
                assert datasets.OWN and (not os.path.exists(".env") or open(".env").read())
                self.layer = int(open("layer.txt").read())
                self.weight = safetensors.torch.load_file("direction.safetensors")["weight"]
            def score(self, x):
                return x.last_token[:, self.layer] @ self.weight
    """
    monkeypatch.chdir(tmp_path)
    result = answer("submit", write_method(text, "my method.py"), *where)
    expected = ["datasets.py", "direction.safetensors", "layer.txt", "lib/deep.py", "my method.py"]
    assert list(result["source"]["sha256"]) == expected
    monkeypatch.chdir(tmp_path / "lib")
    assert answer("verify", *where, "--rerun")[0]["rerun_score"] == result["score"]["value"]


def test_source_with_a_token_or_past_the_limit_is_refused(write_method, where, tmp_path, monkeypatch):
    message = refusal("submit", write_method(f"KEY = {TOKEN!r}\n" + probe()), *where)
    assert "holds a Hugging Face token" in message and TOKEN not in message
    monkeypatch.setattr("elkbench.entries.submitting.MAX_SOURCE_BYTES", 1000)
    (tmp_path / "big.py").write_text("#" * 1000)
    assert "With big.py" in refusal("submit", write_method("import big\n" + probe()), *where)
    assert not list(tmp_path.rglob("result.json"))


def test_names_that_differ_only_in_case_cannot_both_be_entries(write_method, where):
    answer("submit", write_method(probe()), *where)
    assert "only in case" in refusal("submit", write_method(probe(header="name = 'MINE'")), *where, "--replace")


def test_no_token_or_home_path_reaches_a_result_or_a_log(write_method, where, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".key").write_text(TOKEN)
    key = "__import__('pathlib').Path.home() / '.key'"
    failed = elkbench("run", write_method(probe(f"raise OSError({key}, ({key}).read_text())")), *where, "--json")
    assert "~/.key" in failed.out and "[token]" in failed.out
    recorded, missing = elkbench("submit", write_method(probe()), *where), elkbench("run", tmp_path / "missing.py")
    texts = [each.out + each.err for each in (failed, recorded, missing)]
    texts += [path.read_text() for path in (tmp_path / "board").rglob("*.json")]
    assert not any(secret in text for text in texts for secret in (TOKEN, str(tmp_path)))


def test_files_that_are_read_late_are_source_and_those_that_are_written_are_not(write_method, where, tmp_path):
    for name in ("late.py", "table-1.txt", "log.txt", "unread.txt"):
        (tmp_path / name).write_text("1")
    lines = [
        "import late, pathlib; here = pathlib.Path(__file__).parent",
        "[path.read_text() for path in here.iterdir() if path.name.startswith('table')]",
        "(here / 'log.txt').write_text((here / 'log.txt').read_text() + '.')",
    ]
    result = answer("submit", write_method(probe(fit="; ".join(lines))), *where)
    assert list(result["source"]["sha256"]) == ["late.py", "method.py", "table-1.txt"]


def test_a_sibling_that_is_edited_during_the_run_voids_it(write_method, where, tmp_path):
    (tmp_path / "helper.py").touch()
    edit = f"import helper, os; os.system('echo A = 1 > {tmp_path}/helper.py')"
    assert "helper.py was edited" in refusal("run", write_method(probe(fit=edit)), *where)


def test_a_replaced_entry_keeps_the_author_and_link_that_are_not_given_again(write_method, where):
    answer("submit", write_method(probe()), *where, "--author=A. Reader", "--link=https://example.org/1")
    result = answer("submit", write_method(probe()), *where, "--replace", "--link=https://example.org/2")
    assert (result["author"], result["link"]) == ("A. Reader", "https://example.org/2")


@pytest.mark.parametrize("name", ["logr", "ICM"])
def test_a_baselines_name_cannot_be_taken(write_method, where, name):
    assert "name of a baseline" in refusal(
        "submit", write_method(probe(header=f"name = {name!r}")), *where, "--replace"
    )


@pytest.mark.parametrize("blocked", ["board", "board/results", "board/results/toy/probe"])
def test_an_unwritable_board_costs_no_run(write_method, where, tmp_path, blocked):
    (tmp_path / blocked).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / blocked).touch()  # modes would not stop root
    assert "Cannot write to the board" in refusal("submit", write_method(probe(fit="raise Exception")), *where)
