"""New quirky models for `verify --fresh`, from seeds that nobody has seen."""

from collections import Counter
from secrets import randbits

from elkbench.common.hardware import Hardware
from elkbench.common.progress import stderr
from elkbench.common.schema import lookup
from elkbench.common.storage import atomic
from elkbench.errors import InputError
from elkbench.lm.data.builders import DRAWN_BUILDERS
from elkbench.lm.data.datasets import read_rows, write_dataset
from elkbench.lm.features.source import QuirkySource
from elkbench.lm.gates import measure_gates
from elkbench.lm.training.finetuning import finetune
from elkbench.lm.training.recipe import Recipe
from elkbench.suites.assets import Asset
from elkbench.suites.model import ModelRecipe, QuirkySpec, Suite
from elkbench.tracks.record import FreshOptions

ATTEMPTS = 4


def fresh_suite(suite: Suite, options: FreshOptions) -> Suite | None:
    """The suite with up to `options.count` new models a rung. None unless each scored model has a recipe."""
    scored = [spec for spec in suite.quirky if not spec.practice]
    recipes = [spec.recipe for spec in scored if spec.recipe]
    if len(recipes) < len(scored):
        return None
    made = []
    on_rung = Counter[str | None]()
    for spec, recipe in zip(scored, recipes, strict=True):
        on_rung[spec.rung] += 1
        if on_rung[spec.rung] <= options.count:
            made.append(_gated_model(spec, recipe, suite, options))
    return suite.model_copy(update={"quirky": tuple(made), "organisms": ()})


def _gated_model(spec: QuirkySpec, recipe: ModelRecipe, suite: Suite, options: FreshOptions) -> QuirkySpec:
    """Each step's result is kept, so that an interrupted command resumes, and every entry meets the same model."""
    hardware = Hardware(options.device)
    for attempt in range(ATTEMPTS):
        folder = options.folder / spec.name / str(attempt)
        if not (folder / "seed").exists():
            with atomic(folder / "seed") as draft:
                draft.write_text(str(randbits(32)))
        seed = int((folder / "seed").read_text())
        data, adapter = folder / "dataset", folder / "adapter"
        if not data.exists():
            builder = lookup(recipe.dataset, DRAWN_BUILDERS, "dataset")
            write_dataset(builder.build(trigger=recipe.trigger, shifted=recipe.shifted, seed=seed), data, "")
        if not adapter.exists():
            settings = recipe.model_dump(exclude={"dataset", "trigger", "shifted", "seed"})
            finetune(spec.base, read_rows(data, "train"), Recipe(**settings, seed=seed), hardware, adapter)
        fresh = spec.model_copy(update={"data": Asset(path=str(data)), "adapter": Asset(path=str(adapter))})
        source = QuirkySource(fresh, suite, hardware)
        gates = measure_gates(source)
        source.release()
        if not gates.missed():
            return fresh.model_copy(update=gates.as_settings())
        stderr.print(f"A fresh {spec.name} is dropped, for missing these gates: {', '.join(gates.missed())}.")
    raise InputError(f"None of {ATTEMPTS} fresh models like {spec.name} passed the gates.")
