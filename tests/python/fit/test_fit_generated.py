"""Generated training programs are exact, or their authors are told. `--programs` sets how many.

A failure names the program's script, which shows the fault again when it is run.
"""

import random
import re

import pytest

from headrace.train._check.examination import Examination
from headrace.train._check.faults import AFTER_INTERVAL, AFTER_REPORT, FORWARD, KINDS, plan_kills
from headrace.train._check.shortening import Length
from headrace.train._check.stage import Stage
from headrace.train._check.trace import Step
from ingredients import EXTRAS, HAZARDS, LOOPS, STEPS, VALIDATIONS
from programs import DEFAULT_PROGRAMS, Program, correct_program, hazardous_program

WHOLE = Length(batches=100, epochs=100)
ALL_KINDS = [*KINDS.values(), AFTER_REPORT, AFTER_INTERVAL]
KILLS_PER_PROGRAM = 4


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("programs")))


def run_undisturbed(program, script, workers=None):
    names = program.load(script)
    workers = workers or program.workers
    stage = Stage(names["train"], names["data"], None, workers, WHOLE, names["options"], 120)
    run = stage.undisturbed()
    assert run.error is None, f"{script}: {run.error}"
    return stage, run


def some_kills(run, seed):
    """The kinds of point take turns from seed to seed. The rank and the moment are drawn."""
    draw = random.Random(seed)
    kills = plan_kills(run.attempts, lambda _, indices: draw.choice(indices))
    draw.shuffle(kills)
    by_kind = {kill.kind: kill for kill in kills}
    first = seed * KILLS_PER_PROGRAM % len(ALL_KINDS)
    kinds = [kind for kind in ALL_KINDS[first:] + ALL_KINDS[:first] if kind in by_kind]
    return [by_kind[kind] for kind in kinds[:KILLS_PER_PROGRAM]]


def assert_exact(stage, run, kills, script):
    examination = Examination(stage, run)
    for kill in kills:
        failed = examination.try_kill(kill)
        assert failed is None, f"{script}: {failed}"
    assert examination.unsteady_names() == [], script
    return examination


def test_a_correct_program_is_exact_and_gets_no_warning(seed, tmp_path):
    program, script = correct_program(seed), tmp_path / "program.py"
    stage, run = run_undisturbed(program, script)
    assert run.warnings == [], script
    first, *_, last = next(it for it in run.attempts if it.rank == 0).each(Step)
    weight = next(name for name in first.state if name.endswith("model.0.weight"))
    assert first.state[weight] != last.state[weight], script
    assert assert_exact(stage, run, some_kills(run, seed), script).warnings() == [], script
    if program.any_size:
        alone = run_undisturbed(program, script, workers=1)[1]
        assert run.history == [pytest.approx(it, rel=1e-9) for it in alone.history], script


def test_a_hazardous_program_is_exact_or_gets_a_warning_that_names_the_hazard(seed, tmp_path):
    (program, hazard), script = hazardous_program(seed), tmp_path / "program.py"
    stage, run = run_undisturbed(program, script)
    if not any(re.search(hazard.warning, text, re.DOTALL) for text in run.warnings):
        assert not hazard.wrong_anyway, f"{script}: {hazard.name} gave only {run.warnings}"
        assert_exact(stage, run, plan_kills(run.attempts), script)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (AFTER_REPORT, "zipped loaders, accumulation, validation after the step"),
        (
            AFTER_REPORT,
            "zipped loaders, accumulation, validation after the step, scheduler for each epoch",
        ),
        (
            AFTER_REPORT,
            "epochs, accumulation, validation after the step, scheduler for each epoch, "
            "a second loader with one row a step",
        ),
        (
            AFTER_REPORT,
            "while with break, accumulation, validation after the step, "
            "eval mode from some step on",
        ),
        (AFTER_INTERVAL, "epochs of a few batches, step, validation after each epoch"),
        (AFTER_INTERVAL, "epochs of a few batches, step, log after the step"),
        (FORWARD, "while with next, accumulation, validation before the step, draws from NumPy"),
        (FORWARD, "while with break, accumulation, validation before the step, dropout"),
    ],
)
def test_rare_pairings_are_exact_after_a_kill_in_any_early_step(tmp_path, kind, names):
    known = {it.name: it for it in (*LOOPS, *STEPS, *VALIDATIONS, *EXTRAS)}
    program = Program(tuple(known[name] for name in names.split(", ")), workers=2)
    stage, run = run_undisturbed(program, script := tmp_path / "program.py")
    plans = [plan_kills(run.attempts, lambda _, at, n=n: at[n % len(at)]) for n in range(6)]
    kills = [it for plan in plans for it in plan if (it.kind, it.rank) == (kind, 0)]
    assert len(assert_exact(stage, run, kills, script)._survived) == 6


def test_the_default_seeds_have_every_ingredient():
    programs = [correct_program(seed) for seed in range(DEFAULT_PROGRAMS)]
    names = {it.name for program in programs for it in program.ingredients}
    names |= {hazardous_program(seed)[1].name for seed in range(DEFAULT_PROGRAMS)}
    assert names == {it.name for it in (*LOOPS, *STEPS, *VALIDATIONS, *EXTRAS, *HAZARDS)}
