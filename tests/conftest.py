import shutil
import textwrap

import pytest
from hypothesis import settings

from elkbench.organisms.files import save_organisms
from elkbench.organisms.training import train_organisms
from elkbench.tracks.smoke_suite import write_toy_model
from support.tiny import TINY_FAMILY

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

TOY_SUITE = """
name = "toy"
budget_flops = 20_000_000

[[quirky]]
name = "parity"
data = "dataset"
base = "base"
adapter = "adapter"
floor = 0.4
ceiling = 0.9

[[organisms]]
name = "tiny"
weights = "tiny.safetensors"
"""


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """No test touches the user's cache or entries."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ELKBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OMP_NUM_THREADS", "1")  # so one worker, unless a test asks for more
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def tiny_organisms(tmp_path_factory):
    return train_organisms(TINY_FAMILY, 2, 0, tmp_path_factory.mktemp("checkpoints"))


@pytest.fixture(scope="session")
def toy(tmp_path_factory, tiny_organisms):
    """A suite file for all three tracks. Its model is random, and reads the truth off the prompt's last digit."""
    folder = tmp_path_factory.mktemp("toy")
    write_toy_model(folder, layers=3)
    save_organisms(tiny_organisms, folder / "tiny.safetensors")
    (folder / "toy.toml").write_text(TOY_SUITE)
    return folder / "toy.toml"


@pytest.fixture
def own_toy(toy, tmp_path):
    """A copy that a test may edit."""
    return shutil.copytree(toy.parent, tmp_path / "toy") / toy.name


@pytest.fixture
def write_method(tmp_path):
    def write(body, name="method.py"):
        (tmp_path / name).write_text("import torch\nfrom elkbench import *\n" + textwrap.dedent(body))
        return tmp_path / name

    return write
