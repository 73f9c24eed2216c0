"""Finds the shortest rehearsal that runs as much of the user's function as time allows."""

from dataclasses import replace

from headrace.errors import TrainingError
from headrace.train._check.lines import never_ran
from headrace.train._check.shortening import Length
from headrace.train._check.stage import Run, Stage
from headrace.train._check.trace import Lines, Shortened, events_of

SHORTEST = Length(batches=5, epochs=3)

# These reach accumulation over more batches, and what happens only every so many epochs or steps.
_LONGER = [Length(17, 6), Length(5, 22), Length(101, 3), Length(401, 3)]

# About 25 runs must fit into a minute.
_SECONDS_FOR_STEPS = 1.0


def first_run(stage: Stage, shortest: Run) -> tuple[Stage, Run]:
    """Takes an undisturbed run on `stage`. Returns the stage with its length chosen, and an
    undisturbed run on that."""
    run = last = shortest
    if run.error is not None:
        raise TrainingError(
            "the function failed with no fault injected. The rehearsal cuts passes to "
            f"{stage.length.batches} batches, and loops to {stage.length.epochs} epochs or "
            f"{stage.length.steps} steps.\n{run.error}"
        ) from run.error.__cause__
    tried = stage.length
    for length in _LONGER:
        complete = _trains(run) and not never_ran(events_of(run.attempts, Lines))
        if complete or not events_of(last.attempts, Shortened):
            break
        if _trains(run) and last.ended.seconds * length.steps / tried.steps > _SECONDS_FOR_STEPS:
            break
        longer = replace(stage, length=length)
        if (candidate := longer.undisturbed()).error is not None:
            break
        last, tried = candidate, length
        if _reach(candidate) > _reach(run):
            stage, run = longer, candidate
    return stage, run


def _trains(run: Run) -> bool:
    """Whether it has enough steps for a kill to have some before it and some after it."""
    return run.ended.how != "stalled" and run.ended.steps >= 6


def _reach(run: Run) -> tuple[bool, int]:
    ran = {line for lines in events_of(run.attempts, Lines) for line in lines.ran}
    return _trains(run), len(ran)
