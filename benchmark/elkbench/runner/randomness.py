"""Inside the worker: the random generators that the harness seeds."""

import random

import numpy as np
import torch


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def generator_states(device: str) -> list[object]:
    """They change when a number is drawn."""
    _, key, *position = np.random.get_state()
    states = [torch.get_rng_state()]
    if not device.startswith("cpu"):
        states.append(torch.get_device_module(torch.device(device)).get_rng_state(device))
    return [random.getstate(), np.array(key).tobytes(), position, *(state.numpy().tobytes() for state in states)]
