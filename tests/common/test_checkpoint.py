import pytest
import torch

from elkbench.common.checkpoint import Checkpoint
from elkbench.errors import InputError


def test_a_state_is_written_when_due_and_a_damaged_one_is_not_resumed_from(tmp_path):
    checkpoint = Checkpoint(tmp_path / "file", ["job"])
    checkpoint.save(lambda: 1 / 0)
    assert checkpoint.load() is None
    checkpoint.save(lambda: {"weights": torch.arange(1000)}, now=True)
    assert Checkpoint(checkpoint.path, ["job"]).load()["weights"].tolist() == list(range(1000))
    whole = checkpoint.path.read_bytes()
    for damaged in (b"", whole[:-100], whole[:4000] + b"flipped" + whole[4007:]):
        checkpoint.path.write_bytes(damaged)
        assert checkpoint.load() is None


def test_another_jobs_file_or_a_users_own_is_refused(tmp_path):
    Checkpoint(tmp_path / "other", ["other job"]).save(dict, now=True)
    torch.save([1], tmp_path / "weights")
    (tmp_path / "notes").write_text("mine")
    for name in ("other", "weights", "notes"):
        with pytest.raises(InputError, match="Remove it"):
            Checkpoint(tmp_path / name, ["job"]).load()
