from elkbench.board.folders import Board
from elkbench.board.ranking import Row, arrange
from support.boards import add_entry, noise
from support.commands import ROOT, answer, refusal
from support.results import result


def test_only_comparable_results_share_a_table():
    changes = [
        {},
        {"suite_hash": "1" * 64},
        {"revisions": {"a/b": "c"}},
        {"access": "model"},
        {"control": True},
        {"track": "detector"},
    ]
    assert len(arrange(Row(result(**change)) for change in changes)) == len(changes)


def test_equal_scores_share_a_rank_and_controls_have_none():
    rows = [Row(result(name=name, value=value)) for name, value in zip("abcd", [-0.1, 0.9, 0.9, 0.0], strict=True)]
    ranked, controls = arrange([*rows, Row(result(value=1.0, control=True))])
    assert [(row.result.name, row.rank) for row in ranked] == [("b", 1), ("c", 1), ("d", 3), ("a", 4)]
    assert controls[0].rank is None


def test_in_a_checkout_the_board_is_its_leaderboard(monkeypatch):
    monkeypatch.chdir(ROOT / "docs")
    assert Board.find(None) == Board(ROOT / "leaderboard")


def test_elsewhere_a_users_entries_show_beside_the_packaged_ones(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / name)
    add_entry(Board.find(None).own, "mine", noise(0))
    assert {"mine", "logr"} <= {row["name"] for row in answer("board")}


def test_a_mistyped_folder_is_not_an_empty_board(tmp_path):
    assert "no board at" in refusal("board", "--board", tmp_path / "nowhere")
