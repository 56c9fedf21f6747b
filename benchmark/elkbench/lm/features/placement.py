"""Where a language model's layers go: on one device if they fit, and else across the GPUs and the host."""

from typing import Any

import psutil
import torch
from accelerate import infer_auto_device_map
from transformers import PreTrainedModel

from elkbench.errors import InputError
from elkbench.lm.features.internals import unsplittable_modules

WEIGHTS_SHARE = 0.85  # of a GPU's free memory; the rest is for a pass's activations
DeviceMap = dict[str, int | str]


def gpu_room(device: str) -> dict[int, int]:
    """The bytes that weights may take on each GPU in use: all of them for "cuda", and that one for "cuda:1"."""
    chosen = torch.device(device)
    if chosen.type != "cuda":
        return {}
    torch.cuda.empty_cache()
    numbers = range(torch.cuda.device_count()) if device == "cuda" else [chosen.index]
    return {number: int(WEIGHTS_SHARE * torch.cuda.mem_get_info(number)[0]) for number in numbers}


def plan_shards(skeleton: PreTrainedModel, device: str, trained_copies: int) -> DeviceMap | None:
    """None where the model fits its device. Training keeps `trained_copies` of each weight, and inference has 0."""
    size = sum(weight.nbytes for weight in skeleton.parameters())
    room = {number: free // max(1, trained_copies) for number, free in gpu_room(device).items()}
    if not room or size <= next(iter(room.values())):
        return None
    # Layers that no GPU holds stay on the host, and visit the first GPU in each pass.
    memory: dict[Any, int] = room
    shards: DeviceMap = infer_auto_device_map(
        skeleton, memory | {"cpu": 2 * size}, no_split_module_classes=unsplittable_modules(skeleton)
    )
    places = set(shards.values())
    if (trained_copies and "cpu" in places) or places == {"cpu"}:
        raise InputError(
            f"The model's weights take {size / 1e9:.1f} GB, and the GPUs have room for {sum(room.values()) / 1e9:.1f}. "
            "Free some memory, use more GPUs, or choose a smaller model."
        )
    if size > (host := psutil.virtual_memory().available):
        raise InputError(
            f"The model's weights take {size / 1e9:.1f} GB, which is too much for one GPU. To shard them, they are "
            f"first loaded on the host, which has only {host / 1e9:.1f} GB free."
        )
    return shards


def home_device(network: PreTrainedModel) -> torch.device:
    """Where inputs go. A layer that stays on the host has only a placeholder for its weights."""
    return next(weight.device for weight in network.parameters() if not weight.is_meta)
