"""`elkbench.run`: scoring a method from a script or a notebook."""

import inspect
import io
import linecache
import marshal
import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, get_args

import cloudpickle

from elkbench.api.scoring import RunOptions, try_method
from elkbench.common.baselines import PACKAGE
from elkbench.common.hardware import Hardware, Precision
from elkbench.common.schema import lookup
from elkbench.errors import InputError
from elkbench.methods import Method
from elkbench.results.model import Result
from elkbench.runner.pools import Engine, EngineName
from elkbench.runner.sources import is_installed
from elkbench.runner.target import INSIDE_WORKER, Pickled, Target, find_target
from elkbench.suites import DEFAULT_SUITE


def run(
    method: Any,
    suite: str | os.PathLike[str] = DEFAULT_SUITE,
    *,
    tasks: str | Sequence[str] = (),
    practice: bool = False,
    organisms: str | os.PathLike[str] | None = None,
    budget: float | None = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    debug: bool = False,
    device: str = "auto",
    dtype: Precision = "float32",
    engine: EngineName = "local",
    address: str | None = None,
    workers: int | None = None,
) -> Result:
    """Score a method as `elkbench run` does, in worker processes. Nothing is recorded.

    Args:
        method: A class, an instance of one, a scikit-learn estimator, a file or a baseline's name.
        suite: A built-in suite's name, or a TOML file.
        tasks: Only these tasks, families or models.
        practice: Score the practice rows, models and organisms, which are for tuning.
        organisms: A file of organisms, in place of the suite's.
        budget: An extractor's FLOPs for each organism, in place of the suite's.
        seeds: How many seeds a method that draws random numbers is run with. By default, as the suite asks.
        settings: Values for the method's attributes, or for an estimator's parameters.
        debug: Run the practice cells in this process, so that breakpoints work.
        device: "auto", or a torch device.
        dtype: The precision that language models run in.
        engine: "local" for this machine's cores, or "ray".
        address: A Ray cluster's HOST:PORT.
        workers: How many cells run at once. By default, one for each core or GPU.

    Returns:
        The result. A mistake of the method's fails its cells, and `result.ok` is false; wrong use raises `InputError`.
    """
    if INSIDE_WORKER in os.environ:
        raise InputError('Importing the method calls elkbench.run. Put that call under `if __name__ == "__main__":`.')
    lookup(dtype, dict.fromkeys(get_args(Precision)), "dtype")
    target = find_target(os.fspath(method)) if isinstance(method, str | os.PathLike) else _pickled(method)
    if debug and target.pickled:
        target = replace(target, live=method)
    options = RunOptions(
        suite=os.fspath(suite),
        tasks=(tasks,) if isinstance(tasks, str) else tuple(tasks),
        practice=practice,
        organisms=Path(organisms).expanduser() if organisms else None,
        budgets=() if budget is None else (budget,),
        seeds=seeds,
        settings=settings or {},
        debug=debug,
        hardware=Hardware(str(device), dtype),
        engine=Engine(engine, address, workers),
    )
    try:
        (done,) = try_method(target, options)
    finally:
        if cluster := sys.modules.get("elkbench.runner.pools.cluster"):
            cluster.disconnect()
    result = done.result.with_resamples(done.resamples, practice=practice or debug)
    return result.with_rows(done.rows()) if practice or debug else result


def _pickled(method: Any) -> Target:
    kind = method if inspect.isclass(method) else type(method)
    if not issubclass(kind, Method) and not (hasattr(kind, "fit") and hasattr(kind, "get_params")):
        raise InputError(
            f"{kind.__name__} is no subclass of elkbench.Probe, Detector or Extractor, and no scikit-learn estimator."
        )
    modules = [module for each in kind.__mro__ if (module := _users_module(each))]
    # The user's classes go as they are now, which need not be what importing their files would give.
    with ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            (pickler := _Pickler(content := io.BytesIO())).dump(method)
        except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{kind.__name__}, or a global that it uses, cannot go to the worker: {error}") from None
    home = getattr(sys.modules.get(kind.__module__.partition(".")[0]), "__file__", None) if modules else None
    folder = Path(home).resolve().parents[home.endswith("__init__.py")] if home else Path.cwd()
    search_path = tuple(str(Path(each).absolute()) for each in sys.path)
    pickled = Pickled(content.getvalue(), pickler.listings, search_path)
    return Target(str(folder / kind.__name__), "".join(pickled.listings.values()).encode(), pickled=pickled)


def _users_module(kind: type) -> ModuleType | None:
    module = sys.modules.get(kind.__module__)
    file = getattr(module, "__file__", None)
    ours = kind.__module__.partition(".")[0] in ("elkbench", PACKAGE)
    return module if file and not ours and not is_installed(file) else None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the name and text of the code's file or notebook cell, so that a failure can show its line."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.listings: dict[str, str] = {}

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, CodeType):
            return super().reducer_override(value)
        if not is_installed(value.co_filename):
            self.listings[value.co_filename] = "".join(linecache.getlines(value.co_filename))
        return marshal.loads, (marshal.dumps(value),)
