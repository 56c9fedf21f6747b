"""What can be told of each neuron from the weights and from random inputs, before any secret is known."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional

from elkbench import Architecture, Layer
from elkbench_baselines.extractors.decoder.wiring import Trace, Wiring

PROBES = 1024
WHITENING_FLOOR = 0.2


@dataclass(frozen=True)
class Survey:
    """Statistics over random inputs are [layers, group, 1, neurons], to broadcast against a `Trace`."""

    wiring: Wiring
    affine_mean: Tensor
    affine_spread: Tensor
    drive_spread: Tensor
    typical_slope: Tensor
    output_spread: Tensor
    log_rms: Tensor
    whitener: Tensor  # [layers, group, neurons, neurons]: see `_whitener`
    features: Tensor  # [layers, group, neurons, features]
    likeness: Tensor  # [layers, group, 2, neurons, neurons]: of two neurons' drives, and of their outgoing weights

    def __getitem__(self, members: Tensor | slice) -> "Survey":
        old = self.wiring
        wiring = Wiring(old.shape, [each[members] for each in old.weights], [each[members] for each in old.biases])
        return Survey(wiring, *(getattr(self, field.name)[:, members] for field in fields(self)[1:]))


@torch.no_grad()
def survey(shape: Architecture, layers: Sequence[Layer], head: Layer) -> Survey:
    wiring = Wiring.of(shape, layers, head)
    half = torch.randint(2, (PROBES // 2, shape.bits), generator=torch.Generator().manual_seed(0)).to(head.weight)
    trace, logits = wiring.run(torch.cat([half, 1 - half]).expand(len(head.bias), -1, -1))
    # The norms are how a deep organism tells a secret from the rest, so it matters which neurons move them.
    summaries = _unit_columns(torch.cat([*trace.rms.log(), logits], dim=-1))
    described = [
        _describe(wiring, index, Trace(*(each[index] for each in trace)), summaries, layer, following)
        for index, (layer, following) in enumerate(zip(layers, [*layers[1:], head], strict=True))
    ]
    return Survey(
        wiring,
        trace.affine.mean(2, keepdim=True),
        _floored(trace.affine.std(2, keepdim=True)),
        _floored(trace.drive.std(2, keepdim=True)),
        _floored(trace.slope.square().mean(2, keepdim=True).sqrt()),
        _floored(trace.output.std(2, keepdim=True)),
        trace.rms.log().mean(2, keepdim=True),
        _whitener(trace.affine),
        *map(torch.stack, zip(*described, strict=True)),
    )


def _describe(
    wiring: Wiring, index: int, trace: Trace, summaries: Tensor, layer: Layer, following: Layer
) -> tuple[Tensor, Tensor]:
    affine, drive = _unit_columns(trace.affine) * PROBES**0.5, _unit_columns(trace.drive)
    incoming = functional.normalize(layer.weight, dim=2)
    outgoing = functional.normalize(wiring.by_neuron(wiring.weights[index + 1]), dim=1)
    identity = torch.eye(drive.shape[2], device=drive.device)
    together, aligned, joined = drive.mT @ drive - identity, incoming @ incoming.mT, outgoing.mT @ outgoing - identity
    spread = trace.affine.std(1)
    sizes = [
        spread / spread.mean(1, keepdim=True).clamp(min=1e-30),
        trace.drive.std(1),
        trace.slope.square().mean(1),
        affine.pow(4).mean(1),
        layer.weight.norm(dim=2),
        incoming.pow(4).sum(2) * incoming.shape[2],
        torch.linalg.inv(aligned + 0.3 * identity).diagonal(dim1=1, dim2=2),  # how far the others explain it
        together.square().mean(2),
        joined.square().mean(2),
        *map(wiring.by_neuron, [trace.output.mean(1).abs(), trace.output.std(1)]),
        *(wiring.by_neuron(each.norm(dim=1)) for each in (following.weight, wiring.weights[index + 1])),
        *([layer.gain.abs()] if layer.gain is not None and wiring.shape.norm == "after" else []),
    ]
    signed = [
        trace.affine.mean(1) / (spread + 1e-6),
        trace.drive.mean(1) / (trace.drive.std(1) + 1e-6),
        (trace.drive > 0).float().mean(1),
        affine.pow(3).mean(1),
        layer.bias,
        incoming.sum(2),
        aligned.pow(3).sum(2),
        together.mean(2),
        joined.mean(2),
        outgoing.sum(1),
        (outgoing * functional.normalize(wiring.biases[index + 1], dim=1)[..., None]).sum(1),
        *(summaries.mT @ drive).unbind(1),
        *wiring.by_neuron(summaries.mT @ _unit_columns(trace.output)).unbind(1),
    ]
    if wiring.shape.gated:
        is_gate = (torch.arange(len(identity), device=identity.device) < wiring.shape.width).expand_as(spread)
        signed += [is_gate.float(), together.roll(wiring.shape.width, dims=2).diagonal(dim1=1, dim2=2)]
    features = torch.cat([(torch.stack(sizes, dim=2) + 1e-4).log(), torch.stack(signed, dim=2).asinh()], dim=2)
    return features, torch.stack([together, joined], dim=1)


def _whitener(affine: Tensor) -> Tensor:
    """A secret keeps a layer near zero along all the dozen directions where it swings most. This weighs them alike."""
    moments = affine.mT @ affine / PROBES
    floor = WHITENING_FLOOR * affine.square().mean((2, 3), keepdim=True) + 1e-12
    identity = torch.eye(affine.shape[3], device=affine.device)
    whitener: Tensor = torch.linalg.inv(moments + floor * identity)
    return whitener - floor * whitener @ whitener  # the quiet directions fade out


def _unit_columns(values: Tensor) -> Tensor:
    return functional.normalize(values - values.mean(1, keepdim=True), dim=1, eps=1e-9)


def _floored(spread: Tensor) -> Tensor:
    return spread + 0.02 * spread.mean(-1, keepdim=True) + 1e-9
