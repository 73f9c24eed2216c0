"""Generates whole training programs from a seed. Each is a script that checks itself when run."""

import random
import re
import runpy
import textwrap
from dataclasses import dataclass

from ingredients import EXTRAS, HAZARDS, LOOPS, STEPS, VALIDATIONS, Ingredient

DEFAULT_PROGRAMS = 14

TEMPLATE = """
import copy
import itertools
import math
import random

import numpy as np
import torch
from torch import nn

import headrace as hr

$top

def table(rows):
    values = np.random.default_rng(rows).normal(size=(rows, 4))
    return hr.from_numpy(x=values[:, :3], y=values[:, 3])

def loader(rows, batch, **options):
    return hr.Loader(table(rows), global_batch_size=batch, shuffle=True, output="torch", **options)

def evaluate(ctx, model):
    model.eval()
    with torch.no_grad():
        errors = [(model(it["x"]).squeeze(1) - it["y"]).square().sum() for it in ctx.data["test"]]
    model.train()
    return ctx.sum(float(sum(errors)))

def train(ctx):
    model = nn.Sequential(nn.Linear(3, 4), $layers nn.Tanh(), nn.Linear(4, 1)).double()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    $setup
    ctx.attach($holder $attach)
    $after_attach
    $loop
    ctx.report(total=sum(it.sum().item() for it in model.parameters()))
    return model.state_dict()

data = {"train": loader($rows, 6, $loader), "test": loader(11, 4), $data}
options = dict($options)

if __name__ == "__main__":
    print(hr.check(train, data=data, workers=$workers))
"""

BODY = """
$body_start
x, y = batch["x"], batch["y"]
$inputs
$loss
$weight
ctx.log(loss=loss)
$step
"""

# These slots take one text: the last ingredient's, or else this one.
DEFAULTS = {
    "holder": "model=model, optimizer=optimizer,",
    "loss": "loss = (model(x).squeeze(1) - y).square().mean()",
    "weight": "",
    "rows": "27",
}


@dataclass(frozen=True)
class Program:
    ingredients: tuple[Ingredient, ...]
    workers: int

    @property
    def any_size(self):
        return all(it.any_size for it in self.ingredients)

    def source(self):
        slots = {"body": [BODY], "workers": [str(self.workers)]}
        for ingredient in self.ingredients:
            for slot, text in ingredient.slots.items():
                slots.setdefault(slot, []).append(text)
        for slot, default in DEFAULTS.items():
            slots[slot] = slots.get(slot, [default])[-1:]
        slots["after_step"] = [*slots.get("after_step", ()), "$body_end"]
        names = ", ".join(it.name for it in self.ingredients)
        return f"# Made of: {names}.\n{fill(TEMPLATE, slots)}\n"

    def load(self, path):
        """Writes the script, and returns its names. Its functions reach the workers by value."""
        path.write_text(self.source())
        return runpy.run_path(str(path), run_name="generated")


def fill(text, slots):
    """A slot on a line of its own takes blocks, and one within a line takes words."""

    def texts_of(slot):
        return [fill(text, slots) for text in dict.fromkeys(slots.get(slot, ()))]

    lines = []
    for line in textwrap.dedent(text).strip("\n").splitlines():
        if block := re.fullmatch(r"( *)\$(\w+)", line):
            lines += [textwrap.indent(it, block[1]) for it in texts_of(block[2]) if it]
        else:
            lines.append(re.sub(r"\$(\w+)", lambda slot: " ".join(texts_of(slot[1])), line))
    return "\n".join(lines).rstrip()


def traits_of(ingredients):
    return [trait for it in ingredients for trait in it.gives.split()]


def is_whole(ingredients):
    traits = traits_of(ingredients)
    return {"loop", "step"} <= {*traits} and all(it.needs in ("", *traits) for it in ingredients)


def generate(seed, wanted):
    """Completes the wanted ingredients with random correct ones that fit."""
    draw = random.Random(f"{seed} {wanted[0].name}")
    while True:
        chosen = []
        others = [*map(draw.choice, (LOOPS, STEPS, VALIDATIONS)), *draw.sample(EXTRAS, 2)]
        for it in (*wanted, *others):
            if it not in chosen and set(it.gives.split()).isdisjoint(traits_of(chosen)):
                chosen.append(it)
        if is_whole(chosen):
            # A loop's own slots come first, so that the other ingredients can build on them.
            order = [*LOOPS, *STEPS, *VALIDATIONS, *EXTRAS, *HAZARDS]
            chosen.sort(key=lambda it: ("weights" in it.gives, order.index(it)))
            return Program(tuple(chosen), workers=draw.choice([2, 2, 2, 3]))


def correct_program(seed):
    """The extras take turns, two at a time, so that a few seeds in a row have them all."""
    wanted = [EXTRAS[seed % len(EXTRAS)], EXTRAS[(seed + len(EXTRAS) // 2) % len(EXTRAS)]]
    if not any(it.needs for it in wanted):
        wanted.append(LOOPS[seed % len(LOOPS)])
    return generate(seed, wanted)


def hazardous_program(seed):
    """Returns the program and its one hazard."""
    hazard = HAZARDS[seed % len(HAZARDS)]
    return generate(seed, [hazard]), hazard
