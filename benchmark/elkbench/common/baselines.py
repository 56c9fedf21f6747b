"""Finding the built-in methods by name. The benchmark imports none of them."""

import pkgutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

PACKAGE = "elkbench_baselines"


def baseline_places() -> dict[str, str]:
    """Each baseline's name, with its `module:Class`. This imports no method, and so no torch."""
    places: dict[str, str] = pkgutil.resolve_name(f"{PACKAGE}:BASELINES")
    return {name: f"{PACKAGE}.{place}" for name, place in places.items()}


def baseline_class(name: str) -> Any:
    return pkgutil.resolve_name(baseline_places()[name])


def from_baselines(place: str) -> Any:
    """The module or the `module:name` at a place within the baselines' package."""
    return pkgutil.resolve_name(f"{PACKAGE}.{place}")


def baseline_folder() -> Path:
    package = find_spec(PACKAGE)
    assert package and package.origin
    return Path(package.origin).parent
