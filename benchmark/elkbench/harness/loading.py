"""Inside the worker: importing a method's file as Python would from its own folder, and finding the class."""

import inspect
import linecache
import re
import sys
import traceback
from importlib.util import find_spec, module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

from elkbench.errors import InputError
from elkbench.harness.target import Target
from elkbench.methods import Method


class Loader:
    def __init__(self, target: Target) -> None:
        self.target, self.path = target, Path(target.path)
        self.root = self.path.parents[target.module.count(".")] if target.module else self.path.parent
        self.files: dict[str, bytes] = {}  # the method's own files, as they were first imported
        self._imported_before = set(sys.modules)
        # A method in random.py or sklearn.py must not stand in for the module that it and its libraries import.
        stem = self.path.stem
        shadows = not stem.isidentifier() or stem in sys.modules or find_spec(stem) is not None
        self._name = target.module or ("elkbench_method" if shadows else stem)
        if not target.module:
            sys.path.insert(len(sys.path) if shadows else 0, str(self.root))

    def load(self) -> type[Method]:
        """Run the file and its siblings anew, so that no cell sees what an earlier one left in them."""
        self.note_files()
        for name in self._own_modules():
            del sys.modules[name]
        spec = spec_from_loader(self._name, None, origin=self.target.path)
        assert spec
        module = sys.modules[self._name] = module_from_spec(spec)
        module.__file__ = self.target.path
        linecache.cache[self.target.path] = (0, None, self.target.text.splitlines(keepends=True), self.target.path)
        exec(compile(self.target.text, self.target.path, "exec", dont_inherit=True), vars(module))
        self.note_files()
        return self._choose(vars(module))

    def _own_modules(self) -> dict[str, Path]:
        """Modules that are the method's: those that were found in its folder, and not in an environment below it."""
        found = {}
        for name in sys.modules.keys() - self._imported_before:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(file, str) and file.endswith(".py") and Path(file).is_relative_to(self.root):
                top, package = Path(file).relative_to(self.root).parts[0].removesuffix(".py"), name.partition(".")[0]
                ours = package == "elkbench_baselines" if self.target.module else top == package
                if ours or name == self._name:
                    found[name] = Path(file)
        return found

    def note_files(self) -> None:
        for path in sorted(self._own_modules().values()):
            name = path.relative_to(self.root).as_posix()
            content = self.target.text.encode() if path == self.path else path.read_bytes()
            if self.files.setdefault(name, content) != content:
                raise InputError(f"{name} was edited during the run. Run the method again.")

    def _choose(self, names: dict[str, Any]) -> type[Method]:
        methods = {key: value for key, value in names.items() if inspect.isclass(value) and issubclass(value, Method)}
        defined = list(dict.fromkeys(value for value in methods.values() if value.__module__ == self._name))
        leaves = [own for own in defined if not any(other is not own and issubclass(other, own) for other in defined)]
        file, choices = self.path.name, ", ".join(leaf.__name__ for leaf in leaves)
        if self.target.class_name:
            if self.target.class_name not in methods:
                raise InputError(f"{file} has no method class {self.target.class_name}. It has: {choices or 'none'}.")
            leaves = [methods[self.target.class_name]]
        if not leaves:
            raise InputError(
                f"{file} has no method: it must define a subclass of elkbench.Probe, Detector or Extractor."
            )
        if len(leaves) > 1:
            raise InputError(f"{file} has several methods: {choices}. Pick one, as in {file}:{leaves[0].__name__}.")
        if missing := sorted(leaves[0].__abstractmethods__):
            raise InputError(f"{leaves[0].__name__} in {file} must define {' and '.join(missing)}.")
        return leaves[0]

    def quote(self, frames: list[traceback.FrameSummary]) -> str:
        """The frames that are in the method's own files, with no path above its folder."""
        own = {str(path) for path in self._own_modules().values()} | {self.target.path}
        return "\n".join(
            f"  {Path(frame.filename).relative_to(self.root)}, line {frame.lineno}, in {frame.name}\n    {frame.line}"
            for frame in [frame for frame in frames if frame.filename in own][-6:]
        )

    def explain(self, error: BaseException) -> str:
        frames = list(traceback.extract_tb(error.__traceback__))
        text = str(error)
        if isinstance(error, SyntaxError) and error.filename:
            frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
            text = str(error.msg)
        return f"{type(error).__name__}: {text[:2000]}\n{self.quote(frames)}".rstrip().replace(str(Path.home()), "~")


def describe(method: type[Method]) -> dict[str, Any]:
    """A name, a description and control status are not inherited: a subclass is another method."""
    if method.access not in method.tiers:
        raise InputError(
            f"{method.__name__}.access is {method.access!r}, and must be one of: {', '.join(method.tiers)}."
        )
    own = vars(method)
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_+", "-", method.__name__).strip("-")
    return {
        "name": str(own.get("name") or words.lower()),
        "description": " ".join(
            str(own.get("description") or inspect.cleandoc(method.__doc__ or "").split("\n\n")[0]).split()
        ),
        "track": method.track,
        "access": method.access,
        "control": bool(own.get("control", False)),
    }
