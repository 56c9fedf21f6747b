"""Starting a worker. This imports little, so that torch can load there while the rest of a command loads here."""

import os

from elkbench.errors import TOKEN_VARIABLE
from elkbench.runner.pools import thread_limits
from elkbench.runner.pools.family import Family, prepare_nursery

_MODULE = "elkbench.runner.worker"


def _environment() -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not TOKEN_VARIABLE.match(name)}
    return environment | {"HF_TOKEN_PATH": os.devnull, "PYTHONHASHSEED": "0", **thread_limits(1)}


def warm_up() -> None:
    prepare_nursery(_MODULE, _environment())


def start_worker(folder: str | None) -> Family:
    return Family(_MODULE, _environment(), folder)
