"""The packages that a result records, so that a rerun can say which it lacks."""

import re
import sys
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, packages_distributions

from elkbench.common.baselines import PACKAGE
from elkbench.common.storage import installed_version

ALWAYS = ("elkbench", "torch", "numpy", "scikit-learn", "transformers", "peft")
_KNOWN_MODULES = {*ALWAYS, *sys.stdlib_module_names, "sklearn", PACKAGE}
_IMPORT = re.compile(r"\bfrom\s+(\w+)[\w.]*\s+import\b.*|\bimport(?:_module|__)?\b(.*)")


def package_versions(code: str = "", loaded: Iterable[str] = ()) -> dict[str, str]:
    """Those that every result depends on, and those of the `loaded` modules that `code` itself imports."""
    named = {word for found in _IMPORT.findall(code) for word in re.findall(r"\w+", " ".join(found))}
    modules = sorted(named.intersection(loaded) - _KNOWN_MODULES)
    owners = packages_distributions() if modules else {}  # which reads the file list of every installed package
    names = [*ALWAYS, *(name for module in modules for name in owners.get(module, ()))]
    return {name: installed_version(name) for name in names}


def missing_packages(recorded: Mapping[str, str]) -> list[str]:
    """Of a result's `environment.packages`, those that are not installed, as pip's requirements."""
    missing = []
    for name, version in recorded.items():
        try:
            installed_version(name)
        except (PackageNotFoundError, ValueError):
            missing.append(f"{name}=={version}")
    return missing
