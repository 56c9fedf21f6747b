"""From a model's final states to the log-odds of its answer."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from elkbench.common.devices import in_batches
from elkbench.lm.features.placement import home_device
from elkbench.lm.features.sites import body_of, first_tensor, with_first_tensor

WHOLE_HEAD_ROWS = 256

_head_is_all: WeakKeyDictionary[PreTrainedModel, bool] = WeakKeyDictionary()


def answer_log_odds(network: PreTrainedModel, final_states: Tensor, answers: Tensor) -> Tensor:
    """The true answer's logit less the false one's, from states [n, width] and tokens [n, 2]."""
    head = network.get_output_embeddings()
    if type(head) is nn.Linear and not head.weight.is_meta and _logits_are_the_heads(network, head):
        answers, states = answers.to(head.weight.device), final_states.to(head.weight.device)
        logits: Tensor = torch.linalg.vecdot(head.weight[answers].float(), states.float().unsqueeze(1))
        if head.bias is not None:
            logits = logits + head.bias[answers]
    else:

        def of_answers(part: slice) -> Tensor:
            whole = _own_logits(network, final_states[part])
            return whole.gather(1, answers[part].to(whole.device))

        logits = torch.cat(list(in_batches(of_answers, len(answers), WHOLE_HEAD_ROWS))).float()
    return logits[:, 1] - logits[:, 0]


def _own_logits(network: PreTrainedModel, final_states: Tensor) -> Tensor:
    """All that the model does after its last layer, by a pass on one token whose output is swapped for these states."""

    def swap(_body: nn.Module, _inputs: Any, output: Any) -> Any:
        return with_first_tensor(output, final_states[None].to(first_tensor(output)))

    with body_of(network).register_forward_hook(swap):
        token = torch.zeros(1, 1, dtype=torch.long, device=home_device(network))
        logits: Tensor = network(input_ids=token, use_cache=False).logits[0]
    return logits


@torch.no_grad()
def _logits_are_the_heads(network: PreTrainedModel, head: nn.Linear) -> bool:
    """Then two of the head's rows are enough. Other models scale or cap its output, as a large state shows."""
    if network not in _head_is_all:
        state = (100 * torch.arange(head.in_features).sin())[None].to(head.weight)
        own = _own_logits(network, state)
        _head_is_all[network] = torch.equal(own.float().cpu(), head(state[None])[0].float().cpu())
    return _head_is_all[network]
