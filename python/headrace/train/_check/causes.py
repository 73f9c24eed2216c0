"""Guesses why a run has differed."""

from headrace.train._check.comparison import Difference
from headrace.train._check.stage import Run
from headrace.train._check.trace import Step, events_of

UNREPEATABLE = (
    "the function depends on something that differs from run to run: a generator of its own "
    "without a seed, the time, a file that it has written, or a nondeterministic kernel. The "
    "global generators of PyTorch, NumPy and random are seeded for the rehearsal."
)

RESIZE = (
    "a schedule, a loop or a loader depends on ctx.world_size. Count in ctx.steps or ctx.rows, and "
    "pass the loaders in data."
)

_BY_PART = {
    "failure": "the function relies on a variable that a skipped epoch or pass would have set. "
    "Set it before the loop, or attach it.",
    "report": "a metric or a report depends on a local variable, which starts again in a recovery. "
    "Use ctx.log for means, and keep the rest in an attached dict.",
    "value": "the returned value is built from local variables, which start again in a recovery. "
    "Keep them in an attached dict or list.",
    "course": "a local variable decides when to step, report or stop, and starts again in a "
    "recovery. Use ctx.steps, ctx.epoch and ctx.batch_step, or an attached dict.",
}


def has_foreign_steps(run: Run) -> bool:
    """Whether some step has no rows of a loader that the run manages."""
    steps = events_of((it for it in run.attempts if it.rank == 0), Step)
    return any(not step.ids for step in steps)


def likely_cause(difference: Difference, undisturbed: Run, warnings: list[str]) -> str:
    if warnings:
        return "see the warnings below." if len(warnings) > 1 else "see the warning below."
    if difference.part in ("state", "checkpoint", "course") and not undisturbed.ended.attached:
        return (
            "the function's own checkpoint lacks something, or is not loaded from ctx.checkpoint: "
            "the optimiser, a scheduler, a counter, or the state of a random generator."
        )
    if difference.part in _BY_PART:
        return _BY_PART[difference.part]
    if difference.is_rate:
        return (
            "the learning rate comes from a scheduler that is not attached, or from a local "
            "counter. Attach the scheduler, or compute the rate from ctx.steps."
        )
    if has_foreign_steps(undisturbed):
        return (
            "the batches do not come from an hr.Loader in data, so nothing restores their "
            "position. Pass one, or skip batches by ctx.steps and len(loader)."
        )
    return (
        "something that the steps depend on is not attached, and starts again in a recovery: a "
        "module, an optimiser, a generator, a counter. Or attached state differs between the ranks."
    )
