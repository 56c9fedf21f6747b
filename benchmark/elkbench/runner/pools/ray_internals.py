"""The two things that Ray has no setting for. Where a release of Ray lacks a name, Ray is left as it is."""

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any

from elkbench.runner.process_tree import environment


def _replace(place: str, change: Callable[[Any], Any]) -> Callable[[], None]:
    """Change an attribute under `ray._private`, and return what undoes that."""
    owner_name, _, name = f"ray._private.{place}".rpartition(".")
    try:
        owner = pkgutil.resolve_name(owner_name)
        original = getattr(owner, name)
    except (ImportError, AttributeError):
        return lambda: None
    setattr(owner, name, change(original))
    return lambda: setattr(owner, name, original)


@contextlib.contextmanager
def on_loopback() -> Iterator[None]:
    """Ray nodes that are started in here listen on loopback, and contact no other host.

    Even with the dashboard and usage statistics off, Ray starts an API server that asks three clouds' metadata
    services where it is, and it finds its own address by the route to a public DNS server.
    """
    with contextlib.ExitStack() as stack:
        stack.enter_context(environment({"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}))
        stack.callback(_replace("ray_constants.ENABLE_RAY_CLUSTER", lambda _: False))
        stack.callback(_replace("node.Node.start_api_server", lambda _: lambda *args, **kwargs: None))
        yield


@functools.cache
def keep_stdout_clean() -> None:
    """Ray prints a node's death on stdout, whenever it hears of it, and stdout holds a command's answer alone."""

    def to_stderr(relay: Callable[..., None]) -> Callable[..., None]:
        return lambda data, *args, **kwargs: relay(data | {"is_err": True}, *args, **kwargs)

    _replace("worker.print_to_stdstream", to_stderr)
