"""The language model and the loss that every contestant trains."""

import torch
from torch import nn
from transformers import GPT2Config, GPT2LMHeadModel

from bench.contestants.train_plan import threads_per_worker

_SMALL = {"n_layer": 2, "n_head": 2, "n_embd": 64}


def model_and_optimizer(small: bool) -> tuple[nn.Module, torch.optim.Optimizer]:
    torch.set_num_threads(threads_per_worker())
    torch.manual_seed(0)
    model = new_model(small)
    return model, new_optimizer(model)


def new_model(small: bool) -> GPT2LMHeadModel:
    return GPT2LMHeadModel(GPT2Config(**(_SMALL if small else {})))


def new_optimizer(model: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)


def loss_of(model: nn.Module, tokens: torch.Tensor) -> torch.Tensor:
    loss: torch.Tensor = model(input_ids=tokens, labels=tokens, use_cache=False).loss
    return loss


def state_bytes(small: bool) -> int:
    """The weights and AdamW's two moments."""
    with torch.device("meta"):
        return 3 * sum(weight.nbytes for weight in new_model(small).parameters())
