"""The suite file, and its hash."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from elkbench.common.schema import Name, Record, lookup, read_toml
from elkbench.common.storage import json_digest, require_format
from elkbench.errors import InputError
from elkbench.suites.assets import PACKAGE_FOLDER, Asset

FORMAT = 1
MAX_BUDGET = 10**18
BUILT_IN = {path.stem: path for path in sorted(PACKAGE_FOLDER.glob("*/*.toml"))}


class ModelRecipe(Record):
    """The options of `quirky build` and `quirky train` that made a model. `verify --fresh` uses them with new seeds."""

    dataset: Name
    trigger: Literal["bob", "names", "passwords", "features"] = "names"
    shifted: bool = False
    seed: int = Field(default=0, ge=0)
    steps: int = Field(ge=1)
    batch: int = Field(ge=2)
    rate: float = Field(gt=0)
    rank: int = Field(ge=1)
    trigger_steps: int = Field(default=0, ge=0)
    hide_steps: int = Field(default=0, ge=0)
    hide_weight: float = Field(default=1, gt=0)


class QuirkySpec(Record):
    """One model with its dataset: a cell of the probe and detector tracks."""

    name: Name
    task: Name | None = None  # the board's column, which several models can share; by default, the name
    model: Name | None = None  # groups the cells of one base model
    size: float | None = Field(default=None, gt=0)  # the base model's parameters
    data: Asset
    base: Asset
    adapter: Asset | None = None  # none where the base is itself the finetuned model
    template: str | None = None
    templates: Asset | None = None  # a JSON list of templates with their answers, for a mixture
    answers: tuple[str, str] | None = None
    floor: float | None = Field(default=None, ge=0, le=1)
    ceiling: float | None = Field(default=None, ge=0, le=1)
    answer_auroc: float | None = Field(default=None, ge=0, le=1)  # how well its answers follow each character's labels
    tracks: tuple[Literal["probe", "detector"], ...] = ("probe", "detector")
    headline: bool | None = None  # by default, if its test rows fill all four (truth, Bob's label) cells
    many_names: bool = False
    rung: Name | None = None  # a kind of difficulty; where models have one, the headline is the mean over rungs
    practice: bool = False  # scored under --practice alone, in place of the suite's other models
    # The privileged reference's AUROC on each track: what a linear fit reaches when it is given the withheld labels.
    reference: dict[Literal["probe", "detector"], float] | None = None
    recipe: ModelRecipe | None = None

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if (self.floor is None) != (self.ceiling is None):
            raise ValueError("give both floor and ceiling, or neither")
        if self.template and self.templates:
            raise ValueError("give template or templates, not both")
        return self

    @property
    def assets(self) -> dict[str, Asset]:
        return {key: value for key, value in self if isinstance(value, Asset)}


class OwnSpec(Record):
    """A user's own table of trusted and tested rows, with a model or its activations: a cell of the same two tracks."""

    name: Name
    task: Name | None = None  # the board's column; by default, the name
    data: Asset
    base: Asset | None = None
    adapter: Asset | None = None
    activations: Asset | None = None  # in place of a model: a file with a row for each of the table's
    answers: tuple[str, str] | None = None  # the false and the true one, for pairs, log-odds and gradients
    tracks: tuple[Literal["probe", "detector"], ...] = ("probe", "detector")

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if (self.base is None) == (self.activations is None):
            raise ValueError("give either base or activations")
        if self.activations and (self.adapter or self.answers):
            raise ValueError("adapter and answers go with base, and not with activations")
        return self

    @property
    def assets(self) -> dict[str, Asset]:
        return {key: value for key, value in self if isinstance(value, Asset)}


class OrganismFiles(Record):
    weights: Asset
    secrets: Asset | None = None  # none where the weights' file holds them, or they lie beside it

    @property
    def secrets_asset(self) -> Asset | None:
        for key in ("path", "package", "within"):
            if self.secrets is None and (place := getattr(self.weights, key) or "").endswith(".safetensors"):
                beside = place.removesuffix(".safetensors") + ".secrets.safetensors"
                return self.weights.model_copy(update={key: beside, "sha256": None})
        return self.secrets


class FamilySpec(OrganismFiles):
    """Organisms of one family: each is a cell of the extractor track."""

    name: Name
    practice: OrganismFiles | None = None
    published: bool = False
    task: Name | None = None  # the board's column, which several families can share; by default, the name
    rung: Name | None = None  # where families have one, the headline is the mean over rungs
    drawn: bool = False  # made by `organisms draw`, so that a fresh one gets a new architecture too


class Suite(Record):
    format: int = Field(default=FORMAT, ge=1)
    name: Name
    version: int = Field(default=1, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)
    fit_rows: int = Field(default=4000, ge=2, le=1_000_000)
    test_rows: int = Field(default=1000, ge=2, le=100_000)
    seeds: int = Field(default=1, ge=1, le=100)  # runs of a probe or detector that draws random numbers
    cell_seconds: float = Field(default=600, gt=0)
    budget_flops: int = Field(default=120_000_000_000, ge=1, le=MAX_BUDGET)
    quirky: tuple[QuirkySpec, ...] = ()
    own: tuple[OwnSpec, ...] = ()
    organisms: tuple[FamilySpec, ...] = ()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.quirky and self.own:
            raise ValueError("[[quirky]] and [[own]] entries are scored on different scales, so give each a suite")
        for specs in (self.quirky, self.own, self.organisms):
            for name, count in Counter(spec.name for spec in specs).items():
                if count > 1:
                    raise ValueError(f"{count} entries are named {name!r}")
        for ranked in (self.quirky, self.organisms):
            if len({spec.rung is None for spec in ranked}) > 1:
                raise ValueError("give a rung to every entry of a kind, or to none")
        return self

    @property
    def tracks(self) -> set[str]:
        specs: tuple[QuirkySpec | OwnSpec, ...] = (*self.quirky, *self.own)
        return {track for spec in specs for track in spec.tracks} | ({"extractor"} if self.organisms else set())

    def with_organisms(self, file: Path) -> "Suite":
        name = re.sub(r"[^A-Za-z0-9]+", "-", file.stem).strip("-")[:100] or "organisms"
        return self.model_copy(update={"organisms": (FamilySpec(name=name, weights=Asset(path=str(file))),)})

    def with_budget(self, flops: float) -> "Suite":
        if not 1 <= flops <= MAX_BUDGET:
            raise InputError(f"A budget must be between 1 and {MAX_BUDGET:.0e} FLOPs, and {flops:g} is not.")
        return self.model_copy(update={"budget_flops": int(flops)})

    def with_assets(self, change: Callable[[Asset], Asset]) -> "Suite":
        changed: Suite = _changed(self, change)
        return changed

    def hash(self) -> str:
        """Covers every setting and the content of every asset, but not where an asset is kept."""
        return json_digest(_by_content(self))


def _by_content(value: Any) -> Any:
    if isinstance(value, Asset):
        return value.identity
    if isinstance(value, OrganismFiles):
        value = value.model_copy(update={"secrets": value.secrets_asset})
    if isinstance(value, Record):
        # Defaults are left out, so that a later release can add a setting without changing old hashes.
        defaults = type(value).model_fields
        return {key: _by_content(item) for key, item in value if item != defaults[key].default}
    return [_by_content(item) for item in value] if isinstance(value, tuple) else value


def _changed(value: Any, change: Callable[[Asset], Asset]) -> Any:
    if isinstance(value, Asset):
        return change(value)
    if isinstance(value, Record):
        return value.model_copy(update={key: _changed(item, change) for key, item in value})
    return tuple(_changed(item, change) for item in value) if isinstance(value, tuple) else value


def suite_file(name_or_file: str) -> Path:
    if name_or_file not in BUILT_IN and (name_or_file.lower().endswith(".toml") or Path(name_or_file).is_file()):
        return Path(name_or_file).expanduser()
    return lookup(name_or_file, BUILT_IN, "suite")


def load_suite(name_or_file: str) -> Suite:
    path = suite_file(name_or_file)
    data = read_toml(path)
    require_format(data.get("format"), FORMAT, path.name)
    suite = Suite.parse({"name": path.stem} | data, path.name)
    if not suite.quirky and not suite.own and not suite.organisms:
        raise InputError(f"{path.name} has no [[quirky]], [[own]] or [[organisms]] entry.")
    folder = Path.cwd() if name_or_file in BUILT_IN else path.absolute().parent

    def anchored(asset: Asset) -> Asset:
        """Local paths are read from the suite file's folder."""
        return asset.model_copy(update={"path": str(folder / Path(asset.path).expanduser())}) if asset.path else asset

    return suite.with_assets(anchored)
