"""Inside the worker: importing a method's file as Python would from its own folder, and finding the class."""

import copy
import gc
import inspect
import linecache
import pickle
import re
import sys
import traceback
from importlib.util import decode_source, find_spec, module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any, cast

from elkbench.common.baselines import PACKAGE
from elkbench.common.schema import lookup
from elkbench.errors import InputError
from elkbench.methods import Method
from elkbench.runner.estimators import as_method, is_estimator
from elkbench.runner.sources import own_name
from elkbench.runner.target import Target


class Loader:
    def __init__(self, target: Target) -> None:
        self.target, self.path, self.root = target, Path(target.path), target.root
        self.chosen = target.class_name or ""  # the method's name in its file
        self._imported_before = set(sys.modules)
        self._listings = target.pickled.listings if target.pickled else {target.path: decode_source(target.content)}
        # A method in random.py or sklearn.py must not stand in for the module that it and its libraries import.
        stem = self.path.stem
        shadows = not target.pickled and stem.isidentifier() and (stem in sys.modules or find_spec(stem) is not None)
        self._name = target.module or (stem if stem.isidentifier() and not shadows else "elkbench_method")
        if target.pickled:
            sys.path[:] = dict.fromkeys([*target.pickled.search_path, *sys.path])
        if not target.module:
            sys.path.insert(len(sys.path) if shadows else 0, str(self.root))

    def load(self) -> type[Method] | Method:
        """Run the file and its siblings anew, so that no cell sees what an earlier one left in them."""
        self.unload()
        for file, text in self._listings.items():
            linecache.cache[file] = (0, None, text.splitlines(keepends=True), file)
        if self.target.pickled:
            gc.collect()  # cloudpickle would hand back the last cell's class, for as long as that lives
            live = self.target.live
            found = pickle.loads(self.target.pickled.content) if live is None else copy.deepcopy(live)
            return self._method(found, None, "")
        spec = spec_from_loader(self._name, None, origin=self.target.path)
        assert spec
        module = sys.modules[self._name] = module_from_spec(spec)
        module.__file__ = self.target.path
        exec(compile(self.target.content, self.target.path, "exec", dont_inherit=True), vars(module))
        self.chosen = self._choose(vars(module))
        found = vars(module)[self.chosen]
        name = re.sub(r"[^A-Za-z0-9]+", "_", self.path.stem)
        return self._method(found, name, f" in {self.path.name}")

    def unload(self) -> None:
        for name in self._own_modules():
            del sys.modules[name]

    def _method(self, found: Any, name: str | None, where: str) -> type[Method] | Method:
        settings = copy.deepcopy(self.target.settings)
        if not _is_method(found):
            return as_method(found, settings.pop("name", name), settings)
        if inspect.isclass(found) and (missing := sorted(cast("type[Method]", found).__abstractmethods__)):
            raise InputError(f"{found.__name__}{where} must define {' and '.join(missing)}.")
        return _configured(found, settings) if settings else cast("type[Method] | Method", found)

    def _module_files(self) -> dict[str, str]:
        """The file of each module that the method has brought in."""
        modules = {name: sys.modules.get(name) for name in sys.modules.copy().keys() - self._imported_before}
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in modules.items()}
        return {name: file for name, file in files.items() if isinstance(file, str)}

    def _own_modules(self) -> dict[str, str]:
        """Modules that are the method's: those that were found in its folder, and not in an environment below it."""
        found, inside = {}, str(self.root)
        for name, file in self._module_files().items():
            package = name.partition(".")[0]
            if self.target.module:
                ours = package == PACKAGE
            else:
                place = own_name(Path(file), self.root) if file.startswith(inside) and file.endswith(".py") else None
                ours = place is not None and place.partition("/")[0].removesuffix(".py") == package != "elkbench"
            if ours or name == self._name:
                found[name] = file
        return found

    def _choose(self, names: dict[str, Any]) -> str:
        methods = {key: value for key, value in names.items() if inspect.isclass(value) and _is_method(value)}
        estimators = [key for key, value in names.items() if is_estimator(value)]
        defined = {value: key for key, value in reversed(methods.items()) if value.__module__ == self._name}
        leaves = [
            key
            for own, key in reversed(defined.items())
            if not any(other is not own and issubclass(other, own) for other in defined)
        ] or estimators
        file, choices = self.path.name, ", ".join(leaves)
        if self.target.class_name:
            if self.target.class_name not in (*methods, *estimators):
                raise InputError(f"{file} has no method class {self.target.class_name}. It has: {choices or 'none'}.")
            return self.target.class_name
        if not leaves:
            raise InputError(
                f"{file} has no method: it must define a subclass of elkbench.Probe, Detector or Extractor."
            )
        if len(leaves) > 1:
            raise InputError(f"{file} has several methods: {choices}. Pick one, as in {file}:{leaves[0]}.")
        return leaves[0]

    def quote(self, frames: list[traceback.FrameSummary]) -> str:
        """The frames that are in the method's own files, with no path above its folder."""
        own = {*self._own_modules().values(), *self._listings}
        return "\n".join(
            f"  {own_name(Path(frame.filename), self.root) or Path(frame.filename).name}, "
            f"line {frame.lineno}, in {frame.name}\n    {(frame.line or '')[:500]}"
            for frame in [frame for frame in frames if frame.filename in own][-6:]
        )

    def explain(self, error: BaseException) -> str:
        frames = list(traceback.extract_tb(error.__traceback__))
        text = str(error)
        if isinstance(error, SyntaxError) and error.filename:
            frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
            text = str(error.msg)
        return f"{type(error).__name__}: {text[:2000]}\n{self.quote(frames)}".rstrip()


def _is_method(value: object) -> bool:
    return issubclass(value if inspect.isclass(value) else type(value), Method)


def _configured(found: Any, settings: dict[str, Any]) -> Method:
    """An instance with these attributes. Its `__init__` sees them already, and cannot replace them."""
    instance = found
    if inspect.isclass(found):
        instance = object.__new__(found)
        vars(instance).update(settings)
        type(instance).__init__(instance)
    plain = found() if inspect.isclass(found) else found
    names = [name for name in dir(plain) if not name.startswith("_") and name not in ("track", "tiers")]
    attributes = {name: None for name in names if not inspect.isroutine(inspect.getattr_static(plain, name))}
    for name, value in settings.items():
        lookup(name, attributes, f"attribute of {type(plain).__name__}")
        setattr(instance, name, value)
    return cast("Method", instance)


def describe(found: type[Method] | Method) -> dict[str, Any]:
    """A name, a description and control status are not inherited: a subclass is another method."""
    method = found if inspect.isclass(found) else type(found)
    if found.access not in method.tiers:
        raise InputError(
            f"{method.__name__}.access is {found.access!r}, and must be one of: {', '.join(method.tiers)}."
        )
    own = {**vars(method), **vars(found)}
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_+", "-", method.__name__).strip("-")
    return {
        "name": str(own.get("name") or words.lower()),
        "description": " ".join(
            str(own.get("description") or inspect.cleandoc(method.__doc__ or "").split("\n\n")[0]).split()
        ),
        "track": method.track,
        "access": found.access,
        "control": bool(own.get("control", False)),
    }
