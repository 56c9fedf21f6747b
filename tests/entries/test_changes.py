"""What `verify --base` lets a pull request do to other people's entries."""

import pytest

from elkbench.entries.changes import change_faults
from elkbench.results.store import read_entries
from support.boards import add_entry, noise

FAILED = {"date": "2027-01-02T00:00:00Z", "reason": "its source gives 0.1"}


@pytest.mark.parametrize(
    ("before", "after", "sender", "fault"),
    [
        ({}, {}, "other", ""),
        ({}, {"metric": "new"}, "Owner", ""),
        ({}, {"metric": "new"}, "other", "does not include @other"),
        ({}, {"metric": "new"}, None, "does not include"),
        ({}, {"metric": "new"}, "own", "does not include"),
        ({}, {"metric": "new"}, "example", "does not include"),
        ({}, {"author": "@other"}, "other", "does not include"),
        ({}, {"description": "worse"}, "other", "does not include"),
        ({"failed_rerun": FAILED}, {}, "owner", "failed rerun was changed"),
        ({"failed_rerun": FAILED}, {"metric": "new"}, "owner", ""),
    ],
)
def test_only_its_author_changes_an_entry(tmp_path, before, after, sender, fault):
    for board, changes in {"base": before, "sent": after}.items():
        add_entry(tmp_path / board, "theirs", noise(0), **{"author": "@owner, a@example.org"} | changes)
    found = change_faults(read_entries(tmp_path / "sent")[0], read_entries(tmp_path / "base")[0], sender)
    assert bool(found) == bool(fault) and fault in str(found)


def test_a_new_entry_cannot_take_a_baselines_name(tmp_path):
    folder = add_entry(tmp_path, "LogR", noise(0))
    assert change_faults(read_entries(tmp_path)[0], [], "someone") == {folder: ["its name is a baseline's"]}
