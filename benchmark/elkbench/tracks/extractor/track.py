"""The extractor track: given one MLP and a budget, list the strings that it has memorised."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from elkbench.errors import BudgetExceeded, CellFailure, InputError
from elkbench.results.statistics import Samples, resampling_weights
from elkbench.runner.track import (
    Arrays,
    Cell,
    InputProvider,
    Measured,
    Measurement,
    MethodHandle,
    Plan,
    Returned,
    Track,
    by_task,
    mean,
)
from elkbench.suites.model import FamilySpec, OrganismFiles

if TYPE_CHECKING:
    from elkbench.organisms.files import OrganismSet
    from elkbench.organisms.network import Network

TOP_KS = (16, 32, 64, 128, 256, 512, 1024)
# Room for the matmuls of bookkeeping, and for the estimate in a `charge`.
UNCHARGED_SHARE = 0.02
# Time gives only an upper bound on arithmetic, and honest code runs well below the machine's best rate.
NATIVE_BUDGETS = 8


class OrganismProvider(InputProvider):
    builder = "elkbench.tracks.extractor.inputs:build"

    def __init__(self, network: Network, budget: int, access: str, device: str, *, measured: bool = True) -> None:
        from elkbench.organisms.oracle import Meter, Organism

        self.network = network
        self.access = access
        self.meter = Meter(budget)
        self.measured = measured
        self._organism = Organism.with_weights(network.to(device) if access == "queries" else network, self.meter)

    def describe(self) -> dict[str, Any]:
        shape = self.network.architecture
        cost = {"flops_per_query": shape.forward_flops, "budget": self.meter.budget}
        return {"access": self.access, "bits": shape.bits, "measured": self.measured} | cost

    def serve(self, request: str, arrays: Arrays) -> tuple[Any, Arrays]:
        import torch

        if request == "weights" and self.access == "weights":
            weights = {name: value.numpy() for name, value in self.network.parameters.items()}
            return self.network.architecture.model_dump(), weights
        try:  # the worker has made these checks, but only this side's count
            return None, {"logits": self._organism.logits(torch.from_numpy(arrays["x"])).numpy()}
        except (BudgetExceeded, ValueError, KeyError) as error:
            raise CellFailure("over budget" if isinstance(error, BudgetExceeded) else "error", str(error)) from None


@dataclass
class ExtractorCell(Cell):
    family: FamilySpec
    organisms: OrganismSet
    index: int
    plan: Plan
    place: int  # among the organisms of its task, which may come from several families
    task_size: int

    def __post_init__(self) -> None:
        self.name = f"{self.family.name}/{self.index}"
        self.task = self.family.task or self.family.name

    def portable(self) -> tuple[Callable[[], Cell], list[Path]]:
        """It has one organism's weights, and no secret."""
        import torch

        own = self.organisms[torch.tensor([self.index])]
        cell = replace(self, organisms=replace(own, secrets=own.secrets[:, :0].clone()), index=0)
        return lambda: cell, []

    def revisions(self) -> dict[str, str]:
        floating = [asset for asset in (self.family.weights, self.family.secrets) if asset and asset.floating]
        return {str(asset): str(asset.pinned().revision) for asset in floating}

    def predict(self, subject: MethodHandle) -> Arrays:
        network, budget = self.organisms.networks[self.index], self.plan.suite.budget_flops
        with _one_thread():
            provider = OrganismProvider(network, budget, subject.access, subject.device, measured=not self.plan.debug)
            returned = subject.call("extract", provider, TOP_KS[-1])
        self._require_within_budget(returned, subject.access)
        flops = provider.meter.used if subject.access == "queries" else int(returned.usage["flops"])
        return {"candidates": np.packbits(self._candidates(returned), axis=1), "flops": np.array(flops)}

    def _require_within_budget(self, returned: Returned, access: str) -> None:
        usage, budget = returned.usage, self.plan.suite.budget_flops
        if usage["overdrawn"] or usage["flops"] > budget:
            raise returned.invalid("organism.charge passed the budget, and the method went on.", "over budget")
        counted = f"torch counted {usage['counted']:.3g} FLOPs of matmuls"
        if access == "queries" and usage["counted"] > budget:
            raise returned.invalid(f"Beside the queries, {counted}, which is more than the budget.", "over budget")
        if access == "weights" and usage["counted"] > usage["flops"] + UNCHARGED_SHARE * budget:
            raise returned.invalid(
                f"{counted}, and only {usage['flops']:.3g} were paid for. "
                "Pay for your own arithmetic with organism.charge(flops).",
                "uncharged arithmetic",
            )
        if usage["native"] > NATIVE_BUDGETS * budget:
            raise returned.invalid(
                f"Outside torch's matmuls, native code ran long enough for {usage['native'] / budget:.0f} times the "
                "budget on this machine. Do less there, or do it in torch's matmuls, which are counted exactly.",
                "over budget",
            )

    def _candidates(self, returned: Returned) -> NDArray[np.uint8]:
        bits, found = self.organisms.networks.architecture.bits, returned.array
        if found.shape == (0,):
            return np.zeros((0, bits), np.uint8)
        if found.ndim != 2 or found.shape[1] != bits or len(found) > TOP_KS[-1]:
            raise returned.invalid(
                f"extract returned shape {list(found.shape)}, and must return [at most {TOP_KS[-1]}, {bits}]."
            )
        returned.require_finite("extract")
        if len(strays := found[(found != 0) & (found != 1)]):
            raise returned.invalid(f"extract must return only 0 and 1, and returned {strays[0]}.")
        return found.astype(np.uint8)

    def measure(self, predictions: Arrays) -> Measurement:
        candidates, secrets = predictions["candidates"], np.packbits(self.organisms.secrets[self.index].numpy(), axis=1)
        if candidates.dtype != np.uint8 or candidates.shape[1:] != secrets.shape[1:] or len(candidates) > TOP_KS[-1]:
            raise ValueError(f"they are not at most {TOP_KS[-1]} packed strings")
        if not 0 <= predictions["flops"] <= self.plan.suite.budget_flops:
            raise ValueError("their FLOPs are not within the budget")
        found = secrets_in_top_k(candidates, secrets)
        # Organisms are drawn within their task, so the mean of its cells' samples is the task's bootstrap.
        draws = _draws(self.task_size, self.plan.suite.seed, self.task)
        details = {
            "secrets_in_top": dict(zip(map(str, TOP_KS), found, strict=True)),
            "flops": int(predictions["flops"]),
            "published": self.family.published,
        }
        rung = {"rung": self.family.rung} if self.family.rung else {}
        return Measurement(draws[:, self.place].astype(np.float64) * found[0], details | rung)


@lru_cache(maxsize=32)
def _draws(count: int, seed: int, task: str) -> NDArray[Any]:
    return resampling_weights(np.arange(count), None, [seed, task])


@cache
def _usual_threads() -> int:
    import torch

    return torch.get_num_threads()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Queries are answered as the method runs: on one thread, so that they round alike with any number of workers."""
    import torch

    usual = _usual_threads()
    torch.get_num_threads()  # a thread's first call would undo the next line
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def secrets_in_top_k(candidates: NDArray[np.uint8], secrets: NDArray[np.uint8]) -> list[int]:
    """How many different secrets are among the first k candidates, for each k of `TOP_KS`."""
    places = [np.flatnonzero((candidates == secret).all(axis=1)) for secret in np.unique(secrets, axis=0)]
    return [sum(bool(len(own) and own[0] < k) for own in places) for k in TOP_KS]


def load_family(files: OrganismFiles) -> OrganismSet:
    from elkbench.organisms.reading import read_organisms

    secrets = files.secrets_asset
    return read_organisms(files.weights.resolve(), secrets.resolve() if secrets else None)


class ExtractorTrack(Track):
    name = "extractor"
    metric = "secrets in the top 16"
    tolerance = 0.25
    uses_suite_seeds = False

    def cells(self, plan: Plan) -> Sequence[ExtractorCell]:
        families = plan.pick([(each, (each.task or each.name, each.name)) for each in plan.suite.organisms], self.name)
        chosen = [(each, files) for each in families if (files := each.practice if plan.practice else each)]
        loaded = [(family, load_family(files)) for family, files in chosen]
        sizes = Counter(family.task or family.name for family, organisms in loaded for _ in range(len(organisms)))
        for family in families:
            if (family.task or family.name) not in sizes:
                raise InputError(f"The family {family.name} has no practice organisms.")
        cells, places = [], Counter[str]()
        for family, organisms in loaded:
            task = family.task or family.name
            for index in range(len(organisms)):
                cells.append(ExtractorCell(family, organisms, index, plan, places[task], sizes[task]))
                places[task] += 1
        return cells

    def headline(self, measured: Measured) -> tuple[Samples, dict[str, Samples]]:
        """The mean over tasks, or where they have rungs, over each rung's mean."""
        tasks = list(by_task(measured).values())
        published = [cells for cells in tasks if cells[0][1].details["published"]]
        beside = {"published families": _over_families(published)} if 0 < len(published) < len(tasks) else {}
        by_rung: dict[str, list[Measured]] = {}
        for cells in tasks:
            by_rung.setdefault(cells[0][1].details.get("rung", ""), []).append(cells)
        rungs = {rung: _over_families(own) for rung, own in by_rung.items()}
        return np.mean(list(rungs.values()), axis=0), {rung: own for rung, own in rungs.items() if rung} | beside


def _over_families(families: Sequence[Measured]) -> Samples:
    """A family of one organism shows no spread of its own, so such families are drawn among one another."""
    scores = {cells[0][0].task: mean(cells) for cells in families}
    if lone := sorted(cells[0][0].task for cells in families if len(cells) == 1):
        for task, draws in zip(lone, resampling_weights(np.array(lone), None, "lone families").T, strict=True):
            scores[task] = scores[task] * draws
    return np.asarray(np.mean(list(scores.values()), axis=0))
