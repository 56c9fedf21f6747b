"""The learned weights that a chain uses at every step. `Chains` says what each does."""

import torch
from torch import nn

from elkbench_baselines.extractors.decoder.encoder import METRICS, WIDTH, Linears

HIDDEN, CONTEXT, BIT_HIDDEN = 16, 40, 12
SENSES, ACTIONS = 9, 9
EVEN, ODD = 7, 2 * METRICS + 10


class Rules(nn.Module):
    """Small networks, shared by all the neurons of a layer, all the bits, and all the steps."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        # Each neuron's: its embedding sets the dials of a network from senses to actions.
        self.dials = Linears(layers, WIDTH, 2 * SENSES + 2 * HIDDEN + 2, scale=0.5)
        self.sense = nn.ParameterList(torch.randn(HIDDEN, SENSES) / SENSES**0.5 for _ in range(layers))
        self.act = nn.ParameterList(torch.randn(ACTIONS, HIDDEN) * 0.06 / HIDDEN**0.5 for _ in range(layers))
        # The chain's: a context that is briefed on the lead, observes, instructs the neurons and gates the messages.
        self.brief = nn.Linear(2 * WIDTH, CONTEXT)
        self.observe = nn.Linear(2 * layers + 10, CONTEXT)
        self.instruct = nn.Linear(CONTEXT, layers * HIDDEN)
        self.reflect = nn.Sequential(
            nn.Linear(CONTEXT + layers * HIDDEN, CONTEXT), nn.SiLU(), nn.Linear(CONTEXT, CONTEXT)
        )
        self.gates = nn.Linear(CONTEXT, 2 * layers + BIT_HIDDEN + ODD, bias=False)
        self.gates.weight.data *= 0.1
        self.gates_at_rest = nn.Parameter(
            torch.tensor([1.0] * layers + [0.3] * layers + [0] * BIT_HIDDEN + [0.3, 0.3] + [0] * (ODD - 4) + [0.2, 0.5])
        )
        # Each bit's.
        self.bit_rest = nn.Parameter(torch.randn(BIT_HIDDEN, METRICS + 1))
        self.bit_sense = nn.Parameter(torch.randn(BIT_HIDDEN, EVEN) / EVEN**0.5)
        self.bit_act = nn.Parameter(torch.randn(ODD, BIT_HIDDEN) * 0.06 / BIT_HIDDEN**0.5)
