"""Entries whose predictions are not what their source gives, and who can give the mark of a rerun."""

import json
import shutil

import pytest
import tomlkit

from elkbench.results.checksums import entry_digest
from elkbench.results.resamples import read_resamples
from elkbench.results.store import read_entries, write_entry
from support.commands import answer, elkbench, refusal
from support.methods import extractor, probe
from support.tiny import TINY_FAMILY


@pytest.fixture
def board(tmp_path):
    return tmp_path / "board"


@pytest.fixture
def where(toy, board):
    return "--suite", toy, "--board", board


def entry(board, name="mine"):
    return next(each for each in read_entries(board)[0] if each.result.name == name)


def faults(*arguments):
    finished = elkbench("verify", *arguments, "--json")
    found = " ".join(fault for each in finished.json for fault in each["faults"])
    assert finished.code == bool(found)
    return found


def test_a_rerun_marks_the_named_entry_until_it_is_replaced(write_method, where, board):
    for method in ("diff-means", write_method(probe())):
        answer("submit", method, *where)
    assert [each["rerun"] for each in answer("verify", "probe/mine", *where, "--rerun")] == [True]
    assert [each["rerun"] for each in answer("verify", *where)] == [False, True]
    assert all(each["rerun"] for each in answer("verify", *where, "--rerun"))
    answer("submit", write_method(probe()), *where, "--replace")
    assert entry(board).result.rerun is None


@pytest.mark.parametrize(
    ("forged", "words"), [("score", "its source gives 0.200"), ("access", "another access: model")]
)
def test_a_careful_forgery_passes_the_rescoring_and_not_the_rerun(write_method, where, board, forged, words):
    header = "access = 'model'" * (forged == "access")
    answer("submit", write_method(probe("return torch.zeros(len(x))", header=header)), *where)
    answer("submit", "diff-means", *where)
    own, better = entry(board), entry(board, "diff-means")
    result = better.result.model_copy(update={"name": "mine", "source": own.result.source})
    sources = {"method.py": (own.folder / "source" / "method.py").read_bytes()}
    write_entry(board, result, better.predictions(), sources, replace=True, resamples=read_resamples(better.folder))
    assert not faults(*where) and words in faults("mine", *where, "--rerun") and entry(board).result.rerun is None
    ranks = {row["name"]: row["rank"] for row in answer("board", "--board", board)}
    assert ranks == {"diff-means": 1, "mine": None} and not faults(*where)
    assert "failed a rerun, not ranked" in elkbench("board", "--board", board).out


def test_an_entry_that_passes_its_budget_when_rerun_leaves_the_ranking(write_method, where, board, tmp_path):
    work = f"__import__('os').path.exists('{tmp_path}/rerun') and torch.ones(200, 200) @ torch.ones(200, 200)"
    answer("submit", write_method(extractor(work, "return []", access="weights")), *where)
    (tmp_path / "rerun").touch()
    assert "only 0 were paid for" in faults(*where, "--rerun")
    assert answer("board", "--board", board)[0]["rank"] is None


def test_new_organisms_expose_memorised_answers_and_not_a_search(write_method, where, board, tiny_organisms, tmp_path):
    every = "torch.cartesian_prod(*[torch.arange(2)] * organism.bits)"
    search = f"(x := {every})[organism.logits(x).topk(16).indices]"
    suite = shutil.copytree(where[1].parent, tmp_path / "toy") / where[1].name
    suite.write_text(suite.read_text().replace("20_000_000", "60_000_000"))
    where = "--suite", suite, *where[2:]
    for name, strings in (("cheat", tiny_organisms.secrets.flatten(0, 1).tolist()), ("honest", search)):
        file = write_method(extractor(f"return {strings}").replace("Mine", name.title()))
        assert answer("submit", file, *where)["score"]["value"] == 4
    assert "--family" in refusal("verify", *where, "--fresh")
    (tmp_path / "family.toml").write_text(tomlkit.dumps(TINY_FAMILY.model_dump()))
    cheat, honest = elkbench(
        "verify", *where, "--fresh", "--count=2", "--family", tmp_path / "family.toml", "--json"
    ).json
    assert (
        "memorised" in cheat["faults"][0] and cheat["rerun_score"] == 4 and entry(board, "cheat").result.rerun is None
    )
    assert honest["ok"] and honest["fresh_score"] == 4 and entry(board, "honest").result.rerun.fresh_score.value == 4
    assert "Only --fresh can clear" in faults("cheat", *where, "--rerun")


def test_a_pull_request_cannot_gain_move_or_keep_an_unearned_mark(write_method, where, board, tmp_path):
    answer("submit", write_method(probe()), *where, "--author", "A Lab, @a-lab")
    where = *where, "--sender", "A-Lab"
    base, file = shutil.copytree(board, tmp_path / "base"), entry(board).folder / "result.json"

    def mark(rerun):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"rerun": rerun}))

    rerun = {"date": "2027-01-01T00:00:00Z", "sha256": entry_digest(entry(board).folder, entry(board).result)}
    mark(rerun)
    assert "rerun mark is new" in faults(*where, "--base", base)
    shutil.copytree(board, base, dirs_exist_ok=True)
    assert not faults(*where, "--base", base)
    mark(rerun | {"fresh": True})
    assert "rerun mark is new" in faults(*where, "--base", base)
    answer("submit", write_method(probe("return x.last_token[:, :, 1]")), *where[:4], "--replace")
    assert not faults(*where, "--base", base)
    mark(rerun)
    assert "not given to this entry" in faults(*where, "--base", base)
    shutil.rmtree(file.parent)
    assert faults(*where, "--base", base) == "it was removed"


def test_an_entry_of_five_seeds_and_a_setting_is_rescored_rerun_and_tabulated(write_method, where, board):
    file = write_method(probe("return x.last_token[:, 2, 3] + self.noise * torch.randn(len(x))", header="noise = 0"))
    score = answer("submit", file, *where, "--seeds", 5, "--set", "noise=0.5")["score"]["value"]
    assert not faults(*where, "--rerun") and entry(board).result.rerun
    assert f"mine (5 seeds, noise=0.5) & ${score:.3f}$" in elkbench("board", *where, "--format", "latex").out
