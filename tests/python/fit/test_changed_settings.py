"""What a changed config does to restored schedulers, compared with building them anew."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

from headrace.train._config import flatten
from headrace.train._torch import setting_origin
from headrace.train._torch.settings import Settings

CONTEXT = SimpleNamespace(steps=0, rows=0, epoch=0, rank=0, world_size=1, warn=pytest.fail)


def timm_cosine(optimizer, config):
    cosine = pytest.importorskip("timm.scheduler").CosineLRScheduler
    return cosine(optimizer, t_initial=config["steps"], warmup_t=2, lr_min=config["lr"] / 10)


def warm_up(optimizer, config):
    parts = [
        lr_scheduler.LinearLR(optimizer, 0.1, total_iters=2),
        lr_scheduler.CosineAnnealingLR(optimizer, config["steps"] - 2),
    ]
    return lr_scheduler.SequentialLR(optimizer, parts, [2])


SCHEDULES = {
    "cosine": lambda it, config: lr_scheduler.CosineAnnealingLR(it, config["steps"]),
    "polynomial": lambda it, config: lr_scheduler.PolynomialLR(it, config["steps"]),
    "one cycle": lambda it, config: lr_scheduler.OneCycleLR(it, config["lr"], config["steps"] + 1),
    "function": lambda it, config: lr_scheduler.LambdaLR(
        it, lambda step: min(step / 2, 1 - step / config["steps"])
    ),
    "milestones": lambda it, config: lr_scheduler.MultiStepLR(it, [2, config["steps"] + 1]),
    "chain": lambda it, _: lr_scheduler.ChainedScheduler(
        [lr_scheduler.ConstantLR(it, 0.5, 8), lr_scheduler.ExponentialLR(it, 0.9)]
    ),
    "warm-up": warm_up,
    "timm": timm_cosine,
}


class Run:
    """Does with `Settings` what `attach` does."""

    def __init__(self, schedule, config):
        self.optimizer = torch.optim.AdamW([torch.zeros(1, requires_grad=True)], config["lr"])
        self.scheduler = schedule(self.optimizer, config)
        self.objects = {"trainer.optimizer": self.optimizer, "scheduler": self.scheduler}
        token = setting_origin.current.set(setting_origin.Origin(flatten(config), CONTEXT))
        self.settings = Settings(self.objects)
        setting_origin.current.reset(token)

    def rates(self, start, end):
        rates = []
        for step in range(start, end):
            if not isinstance(self.scheduler, lr_scheduler.LRScheduler):
                self.scheduler.step(step)
            rates.append(self.optimizer.param_groups[0]["lr"])
            self.optimizer.step()
            if isinstance(self.scheduler, lr_scheduler.LRScheduler):
                assert self.scheduler.get_last_lr() == rates[-1:]
                self.scheduler.step()
        return rates

    def states(self):
        return {name: it.state_dict() for name, it in self.objects.items()}

    def load(self, states):
        file = io.BytesIO()
        torch.save(states, file)
        for _ in range(2):
            file.seek(0)
            states = torch.load(file, weights_only=True)
            with self.settings.loading(states):
                for name, it in self.objects.items():
                    it.load_state_dict(states[name])


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
@pytest.mark.parametrize("change", [{"lr": 0.3}, {"steps": 20}, {"lr": 0.3, "steps": 20}])
def test_a_resumed_schedule_goes_on_as_one_built_from_the_new_config(schedule, change):
    config = {"lr": 0.1, "steps": 6}
    old = Run(schedule, config)
    start = 6 if "steps" in change else 4
    old.rates(0, start)
    end = (config | change)["steps"]
    states = old.states()
    old.settings.add_to(states)
    assert states.keys() == old.objects.keys()
    resumed = Run(schedule, config | change)
    resumed.load(states)
    expected = Run(schedule, config | change).rates(0, end)[start:]
    np.testing.assert_allclose(resumed.rates(start, end), expected, rtol=1e-9)


def test_a_rate_that_was_lowered_by_hand_stays_as_much_lower():
    old = Run(SCHEDULES["cosine"], {"lr": 0.1, "steps": 6})
    old.rates(0, 3)
    old.optimizer.param_groups[0]["lr"] = 0.001
    states = old.states()
    old.settings.add_to(states)
    resumed = Run(SCHEDULES["cosine"], {"lr": 0.2, "steps": 6})
    resumed.load(states)
    assert resumed.rates(3, 4) == [pytest.approx(0.002)]


def test_a_trials_record_of_the_first_release_still_gives_the_new_settings():
    old = Run(warm_up, {"lr": 0.1, "steps": 6})
    old.rates(0, 4)
    states = old.states()
    states["trainer.optimizer"] |= {
        "attached_with": [{"lr": 0.1 * 0.1, "initial_lr": 0.1, "betas": (0.9, 0.999)}],
        "schedulers_attached_with": [{}, {"base_lrs": [0.1]}, {"base_lrs": [0.1], "T_max": 4}],
    }
    config = {"lr": 0.3, "steps": 9}
    resumed = Run(warm_up, config)
    resumed.load(states)
    np.testing.assert_allclose(resumed.rates(4, 9), Run(warm_up, config).rates(0, 9)[4:])
