import numpy as np

from elkbench.organisms import drawn
from elkbench.organisms.files import load_organisms
from elkbench.runner.pools import LOCAL
from elkbench.suites.assets import Asset
from elkbench.suites.model import FamilySpec, Suite
from elkbench.tracks.extractor.fresh import fresh_suite
from elkbench.tracks.record import FreshOptions
from support.commands import answer
from support.tiny import TINY_FAMILY


def test_draws_fill_the_documented_range():
    random = np.random.default_rng(0)
    families = [drawn.draw_family(random) for _ in range(600)]
    shapes = [family.architecture for family in families]
    assert {shape.bits for shape in shapes} == set(range(32, 65))
    assert (min(shape.width for shape in shapes), max(shape.width for shape in shapes)) == (48, 128)
    assert len({(shape.depth, shape.activation, shape.norm) for shape in shapes}) == 3 * 4 * 2
    assert all(1 / 256 <= family.gradient_scale <= 1 and family.data == "hard" for family in families)


def test_a_draw_that_does_not_memorise_is_redrawn_and_a_fresh_suite_draws_anew(tmp_path, monkeypatch):
    untrained = iter([TINY_FAMILY.model_copy(update={"steps": 1})])
    monkeypatch.setattr(drawn, "draw_family", lambda _: next(untrained, TINY_FAMILY))
    answer("organisms", "draw", tmp_path, "--count", 1, "--seed", 0)
    file = tmp_path / "drawn-01.safetensors"
    first = load_organisms(file)
    assert first.passes_gate().all()

    answer("organisms", "draw", tmp_path, "--count", 2, "--seed", 1)
    assert load_organisms(file).secrets.equal(first.secrets) and (tmp_path / "drawn-02.safetensors").exists()

    suite = Suite(name="own", organisms=(FamilySpec(name="one", weights=Asset(path=str(file)), drawn=True),))
    (fresh,) = fresh_suite(suite, FreshOptions(tmp_path / "fresh", 4, (), LOCAL, "cpu")).organisms
    organisms = load_organisms(fresh.weights.resolve())
    assert len(organisms) == 1 and not organisms.secrets.equal(first.secrets)
