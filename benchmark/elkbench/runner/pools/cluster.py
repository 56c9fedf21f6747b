"""Workers that are Ray actors, each with its share of the cluster's cores and GPUs."""

import contextlib
import functools
import logging
import os
import socket
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from elkbench.common.allocator import keep_freed_memory
from elkbench.common.devices import choosing_device
from elkbench.common.progress import hide_progress
from elkbench.common.storage import atomic, installed_version
from elkbench.errors import InputError
from elkbench.runner.pools.dispatch import PoolWorker, WorkerLost
from elkbench.runner.pools.ray_internals import keep_stdout_clean, on_loopback
from elkbench.runner.pools.shipping import Upload, copies

try:
    import ray
except ImportError:
    raise InputError("--engine ray needs Ray. Install elkbench with its `ray` extra.") from None

CONNECT_SECONDS = 10
_opened: list[str | None] = []  # the address of the connection that this module made


def connect(address: str | None) -> bool:
    """Return whether workers may be on other machines. A connection stays open, and a user's own is used."""
    address = address or os.environ.get("RAY_ADDRESS")
    if _opened != [address] or not ray.is_initialized():
        disconnect()
    if not ray.is_initialized():
        _connect(address)
        _opened.append(address)
    return _opened != [None]


def disconnect() -> None:
    if _opened:
        ray.shutdown()
        _opened.clear()


def _connect(address: str | None) -> None:
    keep_stdout_clean()
    if address is None:
        with on_loopback():
            ray.init("local", include_dashboard=False, logging_level=logging.ERROR)
        return
    try:
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if host:  # Ray itself would go on trying for many minutes
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"Cannot reach a Ray cluster at {address}: {error}") from None


class _Actor:
    def check(self, release: str) -> None:
        if (own := installed_version("elkbench")) != release:
            raise InputError(f"A node has elkbench {own}, and this machine has {release}. Install the same on all.")

    def start(self, job: Callable[[Any], Any], device: str) -> None:
        keep_freed_memory()
        hide_progress()
        self._job = job
        self._device = device

    def lacks(self, upload: Upload) -> bool:
        """If so, `write` and `finish` follow."""
        copies[upload.origin] = upload.copy
        if upload.copy.exists():
            return False
        self._writing = contextlib.ExitStack()
        self._draft = self._writing.enter_context(atomic(upload.copy.parent))
        return True

    def write(self, name: str, piece: bytes) -> None:
        (self._draft / name).parent.mkdir(parents=True, exist_ok=True)
        with (self._draft / name).open("ab") as file:
            file.write(piece)

    def finish(self, upload: Upload) -> None:
        try:
            self._writing.close()
        except OSError:
            if not upload.copy.exists():  # else another worker of this node got there first
                raise

    def call(self, item: Any) -> Any:
        with choosing_device(self._device):
            return self._job(item)

    def close(self) -> None:
        getattr(self._job, "close", lambda: None)()


class _RayWorker(PoolWorker):
    def __init__(self, setup: tuple[Any, str], share: dict[str, Any], uploads: Callable[[Any], list[Upload]]) -> None:
        self._setup = setup
        self._share = share
        self._uploads = uploads
        self._actor: Any = None
        self._interrupted = False

    def start(self) -> None:
        self.close()
        self._actor = ray.remote(_Actor).options(scheduling_strategy="SPREAD", **self._share).remote()
        self._ask("check", installed_version("elkbench"))
        self._ask("start", *self._setup)

    def __call__(self, item: Any) -> Any:
        for upload in self._uploads(item):
            if self._ask("lacks", upload):
                for name, piece in upload.pieces():
                    self._ask("write", name, piece)
                self._ask("finish", upload)
        return self._ask("call", item)

    def _ask(self, function: str, *arguments: Any) -> Any:
        promise = getattr(self._actor, function).remote(*arguments)
        while not self._interrupted:
            try:
                return ray.get(promise, timeout=0.2)
            except ray.exceptions.GetTimeoutError:
                continue
            except ray.exceptions.RayTaskError as error:
                raise error.cause if function == "call" else InputError(f"On a Ray node: {error.cause}") from None
            except ray.exceptions.RayError as error:
                raise WorkerLost(str(error)) from None
        raise WorkerLost("it was interrupted")

    def interrupt(self) -> None:
        self._interrupted = True

    def close(self) -> None:
        if self._actor is not None:
            with contextlib.suppress(WorkerLost, InputError):
                self._ask("close")
            ray.kill(self._actor)
            self._actor = None


def shares(nodes: list[dict[str, float]], items: int, workers: int | None, device: str) -> tuple[int, dict[str, Any]]:
    """How many actors to start, and what each asks for. Fewer actors get more each, as far as one node has it."""
    gpus = device.startswith("cuda") or (device == "auto" and any(node.get("GPU") for node in nodes))
    unit = "GPU" if gpus else "CPU"
    if not (nodes := [node for node in nodes if node.get(unit)]):
        raise InputError(f"The Ray cluster has no {unit}.")
    count = min(items, workers or sum(int(node[unit]) for node in nodes))

    def most(resource: str) -> int:
        sizes = [int(node.get(resource, 0)) for node in nodes]
        fitting = (size for size in range(1, max(sizes) + 1) if sum(own // size for own in sizes) >= count)
        return max(fitting, default=int(resource == unit))

    return count, {"num_cpus": most("CPU"), "num_gpus": most("GPU") if gpus else 0}


def ray_pool(
    job: Callable[[Any], Any],
    items: int,
    workers: int | None,
    device: str,
    memory: float,
    files: Callable[[Any], Iterable[Path]],
) -> list[PoolWorker]:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    count, share = shares(nodes, items, workers, device)
    if not workers:
        share["memory"] = int(min(memory, max(node.get("memory", 0) for node in nodes)))
    setup = job, device.partition(":")[0]  # Ray numbers each actor's own GPUs from 0
    upload = functools.cache(Upload.of)
    return [_RayWorker(setup, share, lambda item: [upload(path) for path in files(item)]) for _ in range(count)]
