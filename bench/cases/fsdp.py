"""GPT-2 under FSDP2, in Headrace and under torchrun with distributed checkpoints."""

import dataclasses
from collections.abc import Sequence

from bench.case import Case, Contestant, ExtraMemory, NothingRedone, OverheadLimit, Speedup, Target
from bench.contestants.gpt2_plan import SEQUENCE_TOKENS, WARM_UP_STEPS, Plan
from bench.contestants.train_plan import KILLED_RANK, WORKERS
from bench.inputs import Inputs

_TIMED_STEPS = 10
_QUICK_TIMED_STEPS = 2
# With this many for each worker, a step takes a few seconds on one core.
_MANY_SEQUENCES = 8


def recovery(inputs: Inputs) -> Case:
    plan = Plan(inputs.quick, checkpoint_step=2, fatal_step=4)
    headrace = _headrace(inputs, plan, "Headrace", backend="auto")
    over_gloo, torchrun = _headrace(inputs, plan, "Headrace"), _torchrun(inputs, plan)
    preloading = dataclasses.replace(
        torchrun,
        name=f"{torchrun.name}, preloaded by a wrapper",
        arguments={**torchrun.arguments, "preload": True},
    )
    return Case(
        work=f"{_work(plan)} Counting from 0, a checkpoint follows step {plan.checkpoint_step}. "
        f"Rank {KILLED_RANK} gets a SIGKILL after the forward pass of step {plan.fatal_step}, or "
        "later if the checkpoint is still being written. From then to the end of the next "
        "committed step, even if it is one that is redone. Both wait for a second worker, and "
        "build the model again without initializing it. Headrace restores it from the survivor's "
        "memory, and torchrun from a `torch.distributed.checkpoint` in the page cache. New workers "
        "are forks of a process that has imported PyTorch, which for Headrace has also preloaded "
        "other slow modules; torchrun has no such setting. The last contestant gets the same "
        "effect from a wrapper that imports Transformers and then starts torchrun's agent.",
        unit="recovery",
        rows_per_epoch=1,
        contestants=[headrace, over_gloo, torchrun, preloading],
        targets=[Speedup(headrace, torchrun, 3), NothingRedone(headrace)],
        as_time=True,
    )


def step(inputs: Inputs) -> Case:
    plan = _steady_plan(inputs)
    headrace = _headrace(inputs, plan, "Headrace, shard_copies=0", shard_copies=0)
    copying = dataclasses.replace(
        _headrace(inputs, plan, "Headrace, with copies", backend="auto"), only_once=True
    )
    torchrun = _torchrun(inputs, plan)
    targets = [OverheadLimit(headrace, torchrun, 0.05)]
    return _steady_case(plan, [headrace, copying, torchrun], targets)


def replicas(inputs: Inputs) -> Case:
    plan = dataclasses.replace(_steady_plan(inputs), workers=2 * WORKERS, shard_size=WORKERS)
    return _step_and_memory(inputs, plan, f"Headrace, shard_size={WORKERS}", overhead=0.05)


def copies(inputs: Inputs) -> Case:
    plan = dataclasses.replace(_steady_plan(inputs), sequences=_MANY_SEQUENCES)
    return _step_and_memory(inputs, plan, "Headrace, with copies", overhead=0.15)


def _step_and_memory(inputs: Inputs, plan: Plan, name: str, overhead: float) -> Case:
    # Importing transformers takes seconds, which the other cases need not wait for.
    from bench.contestants.gpt2_work import state_bytes

    headrace, torchrun = _headrace(inputs, plan, name), _torchrun(inputs, plan)
    shard_bytes = state_bytes(plan.small) // (plan.shard_size or plan.workers)
    targets: list[Target] = [
        OverheadLimit(headrace, torchrun, overhead),
        ExtraMemory(headrace, torchrun, shard_bytes, copies=3),
    ]
    memory = (
        " Memory is the highest peak RSS of any worker: for Headrace through `attach`, the steps "
        "and the run's last checkpoint; for torchrun through the steps alone. The state that it "
        "counts in is one worker's shard of the weights and of AdamW's moments."
    )
    case = _steady_case(plan, [headrace, torchrun], targets)
    return dataclasses.replace(case, work=case.work + memory)


def _steady_plan(inputs: Inputs) -> Plan:
    steps = WARM_UP_STEPS + (_QUICK_TIMED_STEPS if inputs.quick else _TIMED_STEPS)
    return Plan(inputs.quick, checkpoint_step=None, fatal_step=None, steps=steps)


def _steady_case(plan: Plan, contestants: list[Contestant], targets: Sequence[Target]) -> Case:
    timed_steps = plan.steps - WARM_UP_STEPS
    return Case(
        work=f"{_work(plan)} The mean of the {timed_steps} steps after the first {WARM_UP_STEPS}, "
        "with no checkpoint among them.",
        unit="step",
        rows_per_epoch=timed_steps,
        contestants=contestants,
        targets=targets,
        as_time=True,
    )


def _work(plan: Plan) -> str:
    layout = f"in replicas of {plan.shard_size}" if plan.shard_size else "in one replica"
    return (
        f"GPT-2 with {'two narrow layers' if plan.small else '124M parameters'}, random weights "
        "and fused AdamW. It is built on the meta device, with `fully_shard` on each block and on "
        f"the root. There are {plan.workers} workers {layout}, and each takes "
        f"{plan.sequences} x {SEQUENCE_TOKENS} tokens a step."
    )


def _run(inputs: Inputs, plan: Plan) -> dict[str, object]:
    return {"disk": str(inputs.work_dir), "schedule": dataclasses.asdict(plan)}


def _headrace(
    inputs: Inputs, plan: Plan, name: str, shard_copies: int = 1, backend: str = "gloo"
) -> Contestant:
    """Over Gloo, as the peer is, a quicker transport cannot hide what the protection costs."""
    options = {"shard_copies": shard_copies, "backend": backend}
    transport = "Gloo" if backend == "gloo" else "shared memory"
    return Contestant(
        f"{name}, over {transport}", "headrace_fsdp.fit", {**_run(inputs, plan), **options}
    )


def _torchrun(inputs: Inputs, plan: Plan) -> Contestant:
    name = f"torchrun, {'HSDP' if plan.shard_size else 'FSDP2'}"
    return Contestant(name, "torchrun_fsdp.run", _run(inputs, plan))
