"""A real Ray cluster of two nodes on loopback. Each has a cache of its own, so all that a cell needs must be sent."""

import json
import os
import socket
import tempfile
import time
from unittest import mock

import psutil
import pytest

from elkbench.runner.pools import Engine
from support.commands import answer, child_commands, refusal, scores
from support.methods import extractor, probe

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def sandbox():
    """Ray keeps a token in the home folder, and needs short paths for its sockets."""
    from elkbench.runner.pools.ray_internals import on_loopback

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with mock.patch.dict(os.environ, HOME=folder, RAY_TMPDIR=folder), on_loopback():
            yield folder
        ray.shutdown()


@pytest.fixture(scope="module")
def on_cluster(sandbox):
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for name in ("head", "other"):
        with mock.patch.dict(os.environ, ELKBENCH_CACHE=f"{sandbox}/{name}"):
            cluster.add_node(num_cpus=1, include_dashboard=False, no_monitor=True, node_ip_address="127.0.0.1")
    yield "--engine", "ray", "--address", cluster.address
    ray.shutdown()
    cluster.shutdown()


def test_a_probe_gets_its_files_and_model_and_the_local_score(on_cluster, own_toy, write_method, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "feature-1.txt").write_text("3")
    (tmp_path / "late.py").write_text(
        "import pathlib\nFEATURE = int((pathlib.Path(__file__).parent / 'data' / f'feature-{1}.txt').read_text())"
    )
    file = write_method(probe("import late; return x.last_token[:, :, late.FEATURE]"))
    here, there = (answer("run", file, "--suite", own_toy, *engine) for engine in ((), on_cluster))
    assert scores(here) == scores(there) and here["source"] == there["source"]
    assert len(here["source"]["sha256"]) == 3


def test_both_nodes_work_and_a_killed_workers_cell_is_redone(on_cluster, sandbox, toy, write_method, tmp_path):
    search = ["x = torch.randint(2, (6000, organism.bits))", "return x[organism.logits(x).topk(k).indices]"]
    killing = [
        "import json, os, pathlib, psutil, time",
        f"seen = pathlib.Path({str(tmp_path)!r})",
        "(seen / f'{os.getpid()}.json').write_text(json.dumps([os.environ['ELKBENCH_CACHE'], __file__]))",
        "while len(list(seen.glob('*.json'))) < 2: time.sleep(0.01)",
        "if os.environ['ELKBENCH_CACHE'].endswith('other') and not (seen / 'killed').exists():",
        "    (seen / 'killed').touch()",
        "    next(each for each in psutil.Process().parents() if each.cmdline()[0].startswith('ray::')).kill()",
        "    time.sleep(60)",
    ]
    here = answer("run", write_method(extractor(*search)), "--suite", toy)
    there = answer("run", write_method(extractor(*killing, *search)), "--suite", toy, *on_cluster)
    assert scores(here) == scores(there) and (tmp_path / "killed").exists()
    seen = {int(path.stem): json.loads(path.read_text()) for path in tmp_path.glob("*.json")}
    assert {cache for cache, _ in seen.values()} == {f"{sandbox}/head", f"{sandbox}/other"}
    assert not any(file.startswith(str(tmp_path)) or psutil.pid_exists(pid) for pid, (_, file) in seen.items())


def test_a_cluster_with_no_gpu_or_no_answer_is_named(on_cluster, toy):
    assert "has no GPU" in refusal("run", "icm", "--suite", toy, *on_cluster, "--device", "cuda")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "Cannot reach" in refusal("run", "icm", "--suite", toy, "--engine", "ray", "--address", address)


def test_without_an_address_ray_starts_here_with_no_api_server_and_leaves_stdout_alone(sandbox, capsys):
    assert dict(Engine("ray", workers=1).map(abs, [-1, -2])) == {0: 1, 1: 2}
    started = child_commands()
    assert "raylet" in started and "dashboard.py" not in started
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    ray._private.utils.push_error_to_driver(ray._private.worker.global_worker, "late", "A node has died.")
    deadline = time.monotonic() + 30
    while "A node has died." not in "".join(printed := capsys.readouterr()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert "A node has died." in printed.err


@pytest.mark.parametrize(
    ("items", "workers", "device", "expected"),
    [
        (96, None, "auto", (8, {"num_cpus": 8, "num_gpus": 1})),
        (96, 2, "cuda", (2, {"num_cpus": 32, "num_gpus": 4})),
        (3, None, "auto", (3, {"num_cpus": 16, "num_gpus": 2})),
        (96, None, "cpu", (68, {"num_cpus": 1, "num_gpus": 0})),
    ],
)
def test_workers_share_out_the_gpus_and_cores(items, workers, device, expected):
    from elkbench.runner.pools.cluster import shares

    assert shares([{"CPU": 4}, {"CPU": 32, "GPU": 4}, {"CPU": 32, "GPU": 4}], items, workers, device) == expected
