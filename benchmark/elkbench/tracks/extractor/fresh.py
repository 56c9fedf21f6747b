"""New organisms for `verify --fresh`, from secrets that nobody has seen."""

from collections.abc import Sequence

from elkbench.errors import InputError
from elkbench.organisms.drawn import train_drawn
from elkbench.organisms.families import FAMILIES, SWEEP, Family, find_family
from elkbench.organisms.training import train_to_file
from elkbench.suites.assets import Asset
from elkbench.suites.model import FamilySpec, Suite
from elkbench.tracks.extractor.track import load_family
from elkbench.tracks.record import FreshOptions


def fresh_suite(suite: Suite, options: FreshOptions) -> Suite:
    """The suite, with `options.count` newly trained organisms in place of each family's, and new drawn ones."""
    own_recipes = [find_family(each) for each in options.recipes]
    # First, so that a refusal costs no training.
    recipes = [None if spec.drawn else _recipe(spec, own_recipes) for spec in suite.organisms]
    specs = []
    for spec, recipe in zip(suite.organisms, recipes, strict=True):
        file = options.folder / f"{spec.name}.safetensors"
        if recipe is None and not file.exists():
            train_drawn(file, device=options.device)
        elif recipe and not file.exists():
            gated = spec.name not in SWEEP  # as the scored ones were
            train_to_file(recipe, options.count, None, file, gated=gated, engine=options.engine, device=options.device)
        specs.append(spec.model_copy(update={"weights": Asset(path=str(file)), "secrets": None, "practice": None}))
    return suite.model_copy(update={"organisms": tuple(specs), "quirky": ()})


def _recipe(spec: FamilySpec, own_recipes: Sequence[Family]) -> Family:
    scored = load_family(spec)
    shape = scored.networks.architecture, scored.secrets.shape[1]
    for recipe in (*own_recipes, (FAMILIES | SWEEP).get(spec.name)):
        if recipe and (recipe.architecture, recipe.secrets) == shape:
            return recipe
    raise InputError(f"To train new organisms like those of {spec.name}, give their family with --family.")
