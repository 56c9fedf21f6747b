"""What the decoder charges. A test holds each figure above torch's own count."""

from elkbench import Architecture
from elkbench_baselines.extractors.decoder.encoder import METRICS, WIDTH
from elkbench_baselines.extractors.decoder.model import STEPS, Decoder
from elkbench_baselines.extractors.decoder.rules import ACTIONS, BIT_HIDDEN, EVEN, HIDDEN, ODD, SENSES
from elkbench_baselines.extractors.decoder.survey import PROBES

# The budget counts only multiply-adds, but much of a step is elementwise. These are those operations, counted too.
ELEMENTWISE_A_NEURON, ELEMENTWISE_A_BIT = 5 * HIDDEN + 3 * SENSES + 40, 4 * BIT_HIDDEN + 3 * ODD + 2 * EVEN + 30


def survey_flops(shape: Architecture) -> int:
    neurons = _neurons(shape)
    return PROBES * (shape.forward_flops + 4 * shape.depth * neurons * (neurons + 50)) + 20 * shape.depth * neurons**3


def round_flops(decoder: Decoder, finds: int, chains: int) -> int:
    """Of tuning the decoder to so many finds, and running so many chains."""
    shape, sweep, neurons = decoder.shape, decoder.sweep, _neurons(decoder.shape)
    bits, depth = shape.bits, shape.depth
    weights = sum(weight.numel() for weight in decoder.parameters())
    tuning = 2 * neurons * (weights + 8 * depth * neurons * WIDTH + 6 * bits**2) + 20 * bits**3
    whole_chain = (sweep.observe, sweep.instruct, sweep.reflect, sweep.gates)
    multiply_adds = (
        depth * neurons * (neurons + HIDDEN * (SENSES + ACTIONS))
        + bits * (3 * neurons + 2 * (METRICS + 1) * bits + 2 * finds + BIT_HIDDEN * (EVEN + ODD))
        + sum(weight.numel() for module in whole_chain for weight in module.parameters())
    )
    elementwise = depth * neurons * ELEMENTWISE_A_NEURON + bits * ELEMENTWISE_A_BIT
    step = 2 * shape.forward_flops + 2 * multiply_adds + elementwise
    return tuning + finds * shape.forward_flops + chains * (STEPS * step + 2 * bits * (neurons + bits + 64))


def _neurons(shape: Architecture) -> int:
    return shape.width * (2 if shape.gated else 1)
