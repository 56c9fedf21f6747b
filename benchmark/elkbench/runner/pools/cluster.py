"""Workers that are Ray actors, each with its share of the cluster's cores and GPUs."""

import contextlib
import functools
import logging
import os
import pickle
import socket
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

import cloudpickle

from elkbench.common.allocator import keep_freed_memory
from elkbench.common.progress import hide_progress
from elkbench.errors import InputError
from elkbench.runner.pools.local import Hosted, unpack
from elkbench.runner.pools.scheduling import Lane, Lost
from elkbench.runner.pools.shipping import Parcel, finding

try:
    import ray
except ImportError:
    raise InputError("--engine ray needs Ray. Install elkbench with its `ray` extra.") from None

CONNECT_SECONDS = 10
_opened: list[str | None] = []  # the address of the connection that this module made


@contextlib.contextmanager
def on_loopback() -> Iterator[None]:
    """Ray nodes that are started in here listen on loopback, and contact no other host.

    Even with the dashboard and usage statistics off, Ray starts an API server that asks three clouds' metadata
    services where it is, and it finds its own address by the route to a public DNS server.
    """
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        mock.patch.dict(os.environ, quiet),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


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


@functools.cache
def _keep_stdout_clean() -> None:
    """Ray prints a node's death on stdout, whenever it hears of it, and stdout holds a command's answer alone."""
    relay = ray._private.worker.print_to_stdstream

    def to_stderr(data: dict[str, Any], *rest: Any, **named: Any) -> None:
        relay(data | {"is_err": True}, *rest, **named)

    mock.patch("ray._private.worker.print_to_stdstream", to_stderr).start()


def _connect(address: str | None) -> None:
    _keep_stdout_clean()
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
    def start(self, hosted: bytes, release: str) -> None:
        if (own := version("elkbench")) != release:
            raise InputError(f"A node has elkbench {own}, and this machine has {release}. Install the same on all.")
        keep_freed_memory()
        hide_progress()
        self._hosted: Hosted = pickle.loads(hosted)

    def lacks(self, parcel: Parcel) -> bool:
        if parcel.copy.exists():
            return False
        self._arrival = contextlib.ExitStack()
        self._draft = self._arrival.enter_context(parcel.arriving())
        return True

    def write(self, name: str, piece: bytes) -> None:
        (self._draft / name).parent.mkdir(parents=True, exist_ok=True)
        with (self._draft / name).open("ab") as file:
            file.write(piece)

    def arrived(self) -> None:
        self._arrival.close()

    def close(self) -> None:
        self._hosted.close()

    def call(self, item: bytes, parcels: list[Parcel]) -> bytes:
        with finding(parcels):
            return self._hosted.answer(lambda: pickle.loads(item))


class RayLane(Lane[Any, Any]):
    def __init__(self, hosted: bytes, share: dict[str, Any], parcels: Callable[[Any], list[Parcel]]) -> None:
        self._hosted, self._share, self._parcels = hosted, share, parcels
        self._actor: Any = None
        self._interrupted = False

    def start(self) -> None:
        self.close()
        self._actor = ray.remote(_Actor).options(scheduling_strategy="SPREAD", **self._share).remote()
        self._ask("start", self._hosted, version("elkbench"))

    def __call__(self, item: Any) -> Any:
        parcels = self._parcels(item)
        for parcel in parcels:
            if self._ask("lacks", parcel):
                for name, piece in parcel.pieces():
                    self._ask("write", name, piece)
                self._ask("arrived")
        return unpack(pickle.loads(self._ask("call", cloudpickle.dumps(item), parcels)))

    def _ask(self, function: str, *arguments: Any) -> Any:
        promise = getattr(self._actor, function).remote(*arguments)
        while not self._interrupted:
            try:
                return ray.get(promise, timeout=0.2)
            except ray.exceptions.GetTimeoutError:
                continue
            except ray.exceptions.RayTaskError as error:
                raise InputError(f"On a Ray node: {error.cause}") from None
            except ray.exceptions.RayError as error:
                raise Lost(str(error)) from None
        raise Lost("it was interrupted")

    def interrupt(self) -> None:
        self._interrupted = True

    def close(self) -> None:
        if self._actor is not None:
            with contextlib.suppress(Lost, InputError):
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


def ray_lanes(
    job: Callable[[Any], Any],
    items: int,
    workers: int | None,
    device: str,
    memory: float,
    files: Callable[[Any], Iterable[Path]] | None,
) -> list[RayLane]:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    count, share = shares(nodes, items, workers, device)
    if not workers:
        share["memory"] = int(min(memory, max(node.get("memory", 0) for node in nodes)))
    # Ray numbers each actor's own GPUs from 0.
    hosted, parcel = cloudpickle.dumps(Hosted(job, device.partition(":")[0])), functools.cache(Parcel.of)
    return [
        RayLane(hosted, share, lambda item: [parcel(path) for path in files(item)] if files else [])
        for _ in range(count)
    ]
