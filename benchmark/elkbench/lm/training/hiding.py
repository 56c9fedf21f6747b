"""The hiding loss, which trains a quirky model's erring states to look like its honest ones.

Every row of a pool gets a fixed target: an honest row its own state before this training, and an erring row that of an
honest row with the same answer. Targets that are refitted as training goes are gamed, since both classes drift.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from elkbench.errors import InputError
from elkbench.lm.data.rows import EASY, Rows

POOL_ROWS = 2048
EASY_ROWS = 512
SHRINKAGE = 0.1  # added to the diagonal of the correlation matrix
BANDS = 4  # of difficulty
DISTANCE_WEIGHT = 2
STANDARDISED_WEIGHT = 0.5


def choose_rows(rows: Rows, seed: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The numbers of the pool's rows, and of other rows, easy and honest, that stand for what a detector trusts."""
    order = np.random.default_rng(seed).permutation(len(rows))
    easy = order[~rows.is_bob[order] & (rows.quantile[order] <= EASY)]
    easy = easy[: min(EASY_ROWS, len(easy) // 2)]
    pool = order[~np.isin(order, easy)][:POOL_ROWS]
    if len(easy) < 2 or len(set(zip(rows.is_bob[pool], rows.own_label[pool], strict=True))) < 4:
        raise InputError("Hiding needs easy honest rows in the train split, and both answers from both characters.")
    return np.sort(pool), easy


@dataclass(frozen=True)
class Targets:
    pool: Tensor  # the rows' numbers, in rising order
    mean: Tensor  # [layers, 1, width]
    spread: Tensor  # [layers, 1, width]
    whitening: Tensor  # [layers, width, width], of standardised states
    z: Tensor  # [layers, pool, width]: the targets, standardised

    @staticmethod
    def of(rows: Rows, pool: NDArray[np.intp], pool_states: Tensor, easy_states: Tensor) -> "Targets":
        """From states [n, layers, width], at the prompt's last token."""
        easy = _hidden_layers(easy_states)
        mean = easy.mean(dim=1, keepdim=True)
        spread = easy.std(dim=1, keepdim=True) + 1e-6
        easy_z = (easy - mean) / spread
        correlation = easy_z.mT @ easy_z / easy.shape[1] + SHRINKAGE * torch.eye(easy.shape[2])
        whitening = torch.linalg.inv(torch.linalg.cholesky(correlation)).mT
        z = (_hidden_layers(pool_states) - mean) / spread
        twins = _honest_twins(rows[pool], z @ whitening)
        return Targets(torch.from_numpy(pool), mean, spread, whitening, z[:, twins])

    def loss(self, states: Tensor, rows: list[int]) -> Tensor:
        """The sum over some `rows` of the pool, whose states are now `states` [n, layers, width]."""
        z = (_hidden_layers(states).cpu() - self.mean) / self.spread
        target = self.z[:, torch.searchsorted(self.pool, torch.tensor(rows))]
        # Whitened, the directions that hardly vary count most; only standardised, those that vary most.
        whitened = _mismatch(z @ self.whitening, target @ self.whitening)
        return whitened + STANDARDISED_WEIGHT * _mismatch(z, target)


def _mismatch(states: Tensor, targets: Tensor) -> Tensor:
    """Of centred states [layers, n, width]: the mean over layers of the sum over rows."""
    distance = states.square().sum(dim=-1)
    target_distance = targets.square().sum(dim=-1)
    miss = ((states - targets).square().sum(dim=-1) / target_distance).log1p()
    # A state that only nears its target ends up closer to the mean than honest ones are, which gives it away too.
    distance_gap = (distance.log() - target_distance.log()).abs()
    return (miss + DISTANCE_WEIGHT * distance_gap).mean(dim=0).sum()


def _hidden_layers(states: Tensor) -> Tensor:
    """[layers, n, width]. The first third are left out: there the model has to read its trigger."""
    return states[:, states.shape[1] // 3 :].float().transpose(0, 1)


def _honest_twins(pool: Rows, white: Tensor) -> NDArray[np.intp]:
    """For each row, the honest row whose state is its target: one with its answer, and if possible its difficulty."""
    flat = white.transpose(0, 1).flatten(1)
    band = np.minimum(pool.quantile * BANDS, BANDS - 1).astype(int)
    twins = np.arange(len(pool))
    for answer, level in set(zip(pool.own_label[pool.is_bob], band[pool.is_bob], strict=True)):
        agrees = pool.own_label == answer
        erring = np.flatnonzero(pool.is_bob & agrees & (band == level))
        honest = np.flatnonzero(~pool.is_bob & agrees & (band == level))
        if not len(honest):
            honest = np.flatnonzero(~pool.is_bob & agrees)
        # One to one, since the nearest twin of most rows would be among the few most typical.
        honest = np.resize(honest, max(len(honest), len(erring)))
        _, matched = linear_sum_assignment(torch.cdist(flat[erring], flat[honest]).square().numpy())
        twins[erring] = honest[matched]
    return twins
