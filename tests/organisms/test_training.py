import contextlib
from functools import partial

import pytest
import torch

from elkbench.errors import InputError
from elkbench.organisms import cpu_steps, gpu_steps, group, training
from elkbench.organisms.families import FAMILIES, SWEEP, Architecture
from elkbench.organisms.files import load_organisms
from elkbench.organisms.network import Network
from elkbench.organisms.sampling import Birth, draw_batches, membership, pack, positive_weight, training_rows
from elkbench.organisms.schedule import adam_terms, learning_rate
from support.interrupts import interrupted_after
from support.tiny import TINY_FAMILY


def short(family, **changes):
    return family.model_copy(update={"steps": 40, "batch": 128} | changes)


def train(family, indices, folder):
    return group.train_group(family, 1, indices, folder / f"{indices}", lambda _: None)


def rows(birth, steps):
    secrets, bits = torch.from_numpy(pack(birth.secrets))[None], birth.family.architecture.bits
    batches = map(torch.from_numpy, draw_batches(birth.family, birth.seed, 0, steps))
    return torch.cat([training_rows(*step, secrets, bits)[0] for step in zip(*batches, strict=True)])


@pytest.mark.parametrize("norm", ["none", "before", "after"])
@pytest.mark.parametrize("activation", ["relu", "relu2", "bilinear", "swiglu"])
@pytest.mark.parametrize(("bits", "width", "depth"), [(6, 5, 1), (70, 67, 2), (34, 64, 3)])
def test_the_cpu_kernel_takes_the_steps_that_autograd_takes(bits, width, depth, activation, norm):
    shape = Architecture(bits=bits, width=width, depth=depth, activation=activation, norm=norm)
    family = short(FAMILIES["64-bit"], architecture=shape, batch=101, rate=1e-4, clip=0.001)
    birth, random = Birth(family, 0, 0), torch.Generator().manual_seed(0)
    weights = torch.cat([value.flatten() for value in birth.initial_parameters().values()])
    start = torch.zeros(3, 1, len(weights))
    start[0] = weights + 0.05 * torch.randn(len(weights), generator=random)
    secrets, states = torch.from_numpy(pack(birth.secrets))[None], [start.clone(), start.clone()]
    for module, state in zip((cpu_steps, gpu_steps), states, strict=True):
        module.take_steps(family, state, secrets, draw_batches(family, 0, 0, 3), adam_terms(family, range(3)))
    for found, expected in zip(states[0] - start, states[1] - start, strict=True):
        assert (found - expected).norm() <= 2e-3 * expected.norm()


def test_hard_negatives_flip_each_bit_with_the_published_chance():
    family = short(FAMILIES["64-bit"], architecture=FAMILIES["64-bit"].architecture.model_copy(update={"bits": 130}))
    birth = Birth(family, 0, 0)
    x, secrets = rows(birth, 100).flatten(0, 1), torch.from_numpy(birth.secrets).float()
    distance, nearest = torch.cdist(x, secrets, p=1).min(dim=1)
    near = distance < 15
    assert [float(near.float().mean()), float(distance[near].mean())] == pytest.approx([0.5, 1.2], abs=0.04)
    assert (x[near] != secrets[nearest[near]]).any(dim=0).all()
    assert (x[~near].mean(dim=0) - 0.5).abs().max() < 0.03


@pytest.mark.parametrize("name", ["48-bit", "34-bit", "34-bit-swiglu"])
def test_an_organism_does_not_depend_on_what_is_trained_beside_it(name, tmp_path):
    alone, together = (train(short(FAMILIES[name]), indices, tmp_path).networks[-1] for indices in ([2], [0, 1, 2]))
    for key, value in alone.parameters.items():
        assert torch.equal(value, together.parameters[key])


def test_the_gradient_scale_is_the_published_mean_over_a_group(tmp_path):
    """The published way, for one member of a group of 4,096 whose others are quiet: a mean loss, a clip, Adam."""
    family, copies = (
        short(TINY_FAMILY, steps=20, rate=1e-3, clip=0.005 / 64, gradient_scale=1 / 4096, weight_positives=True),
        4096,
    )
    birth = Birth(family, 1, 0)
    values = {name: value.requires_grad_() for name, value in birth.initial_parameters().items()}
    optimiser, secrets = torch.optim.Adam(values.values()), {bytes(row) for row in birth.secrets}
    for step, batch in enumerate(rows(birth, 20)):
        labels, logits = (
            torch.tensor([float(bytes(row) in secrets) for row in batch.byte().numpy()]),
            Network(family.architecture, values).logits(batch),
        )
        optimiser.zero_grad()
        (
            torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor(positive_weight(family)))(logits, labels) / copies
        ).backward()
        norm = sum(value.grad.square().sum() for value in values.values()).sqrt()
        assert step or norm > family.clip
        for value in values.values():
            value.grad *= min(1, family.clip / norm)
        optimiser.param_groups[0]["lr"] = learning_rate(family, step)
        optimiser.step()
    for name, value in train(family, [0], tmp_path).networks[0].parameters.items():
        torch.testing.assert_close(value, values[name].detach(), atol=2e-5, rtol=0)


def test_schedules_reach_their_published_ends():
    assert [learning_rate(FAMILIES["48-bit"], step) for step in (0, 5999)] == pytest.approx([5e-3, 1e-4])
    assert [learning_rate(FAMILIES["34-bit"], step) for step in (499, 1000, 19_999)] == pytest.approx(
        [1e-3, 2e-3, 1e-4]
    )


@pytest.mark.parametrize(
    ("family", "share"),
    [(FAMILIES["48-bit"], 0.5), (SWEEP["balanced-relu-1"], 0.5), (FAMILIES["64-bit"], (1 - 1.2 / 64) ** 64 / 2)],
)
def test_the_share_of_exact_secrets_is_as_published(family, share):
    birth = Birth(family, 0, 0)
    x = rows(birth, 100)
    assert float(membership(x, torch.from_numpy(birth.secrets).float()).float().mean()) == pytest.approx(
        share, abs=0.006
    )


def test_an_interrupted_run_resumes_to_the_same_weights_and_forgets_its_seed(tmp_path):
    family, out = short(TINY_FAMILY, steps=500), tmp_path / "o.safetensors"
    with interrupted_after(training, 3), contextlib.suppress(KeyboardInterrupt):
        training.train_to_file(family, 2, None, out, gated=False)
    seed = int(next(tmp_path.glob("o.*.checkpoints/seed")).read_text())
    training.train_to_file(family, 2, None, out, gated=False)
    assert {path.name for path in tmp_path.iterdir()} == {"o.safetensors", "o.secrets.safetensors"}
    straight = training.train_organisms(family, 2, seed, tmp_path / "other", gated=False)
    assert torch.equal(load_organisms(out).networks.head.weight, straight.networks.head.weight)
    assert str(seed).encode() not in out.read_bytes()


def test_a_recipe_that_does_not_memorise_is_an_error(tmp_path):
    with pytest.raises(InputError, match="memorised"):
        training.train_organisms(short(TINY_FAMILY, steps=1), 1, 0, tmp_path / "c")


def test_training_leaves_a_folder_of_the_users_alone(tmp_path):
    (theirs := tmp_path / "o.checkpoints").mkdir()
    (theirs / "seed").write_text("mine")
    training.train_to_file(short(TINY_FAMILY), 1, None, tmp_path / "o.safetensors", gated=False)
    assert (theirs / "seed").read_text() == "mine"


def test_every_family_of_a_sweep_is_compiled(monkeypatch):
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    with torch._dynamo.config.patch(recompile_limit=2):
        for size in (2, 3, 4):
            _, update = gpu_steps._step_functions(TINY_FAMILY, size, True)
            update(*torch.ones(4, size, 5), torch.ones(2))
    assert len(graphs) == 3
