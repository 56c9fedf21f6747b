"""Starting a worker. This imports little, so that torch can load there while the rest of a command loads here."""

import os

from elkbench.engines import thread_limits
from elkbench.engines.family import Family, prepare_nursery
from elkbench.errors import TOKEN_VARIABLE

_MODULE = "elkbench.harness.worker"


def _environment() -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not TOKEN_VARIABLE.match(name)}
    return environment | {"HF_TOKEN_PATH": os.devnull, "PYTHONHASHSEED": "0", **thread_limits(1)}


def warm_up() -> None:
    prepare_nursery(_MODULE, _environment())


def start_worker(folder: str | None) -> Family:
    return Family(_MODULE, _environment(), folder)
