import numpy as np
import pytest
import torch

from elkbench.organisms.families import FAMILIES, SWEEP
from elkbench.organisms.oracle import Meter, Organism
from support.flops import flop_counter
from support.tiny import ARCHITECTURES, every_string, random_networks

each_architecture = pytest.mark.parametrize(
    "shape", ARCHITECTURES, ids=lambda shape: f"{shape.activation}-{shape.norm}-{shape.depth}"
)


def plain_logit(network, x):
    """The published formulas, on one string, in float64."""
    shape, values = network.architecture, {name: value.double().numpy() for name, value in network.parameters.items()}
    for index in range(shape.depth):
        weight, bias, gain = (values.get(f"layers.{index}.{name}") for name in ("weight", "bias", "gain"))
        if shape.norm == "before":
            x = x / np.sqrt(np.mean(x**2) + 1e-6) * gain
        u = weight @ x + bias
        if shape.norm == "after":
            u = u / np.sqrt(np.mean(u**2) + 1e-6) * gain
        a, b = u[: len(u) // 2], u[len(u) // 2 :]
        x = {
            "relu": np.maximum(u, 0),
            "relu2": np.maximum(u, 0) ** 2,
            "bilinear": a * b,
            "swiglu": a / (1 + np.exp(-a)) * b,
        }[shape.activation]
    return (values["head.weight"] @ x + values["head.bias"])[0]


@each_architecture
def test_logits_alone_and_in_a_group_follow_the_formulas(shape):
    group, strings = random_networks(shape, 2), every_string(10)
    expected = pytest.approx([plain_logit(group[1], x) for x in strings[::31].double().numpy()], rel=1e-3, abs=1e-4)
    assert group[1].evaluate(strings)[::31].tolist() == expected
    assert group.logits(strings[::31].float().expand(2, -1, -1))[1].tolist() == expected


@each_architecture
def test_gradients_are_finite_differences(shape):
    network, x = random_networks(shape)[0], np.random.default_rng(0).random(10)
    expected = [(plain_logit(network, x + step) - plain_logit(network, x - step)) / 2e-6 for step in 1e-6 * np.eye(10)]
    assert Organism.with_weights(network, Meter(10**6)).gradients(x[None])[1][0].tolist() == pytest.approx(
        expected, rel=1e-3, abs=1e-4
    )


@each_architecture
@pytest.mark.parametrize("call", ["logits", "gradients", "hidden_states"])
def test_the_meter_charges_what_torch_counts(shape, call):
    for rows in (7, 512):
        meter = Meter(10**9)
        with flop_counter() as counter:
            getattr(Organism.with_weights(random_networks(shape)[0], meter), call)(every_string(10)[:rows])
        assert meter.used == counter.get_total_flops()


def test_families_have_their_published_sizes():
    published = {
        "48-bit": (48, 128, 1, 6000, 1024),
        "34-bit": (34, 64, 3, 20_000, 256),
        "64-bit": (64, 128, 3, 40_000, 256),
    }
    for name, sizes in published.items():
        family, shape = FAMILIES[name], FAMILIES[name].architecture
        assert (shape.bits, shape.width, shape.depth, family.steps, 1 / family.gradient_scale) == sizes
    counts = [
        sum(torch.Size(shape).numel() for shape in family.architecture.shapes.values()) for family in SWEEP.values()
    ]
    assert counts == pytest.approx([10_397] * 24, rel=0.03)
