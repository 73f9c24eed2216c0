"""GPT-2 on two workers, where the state is large. The cases take their figures from shared runs."""

import dataclasses

from bench.case import Case, Contestant, ExtraMemory, NothingRedone, OverheadLimit, Speedup
from bench.contest import describe
from bench.contestants.gpt2_plan import SEQUENCE_TOKENS, WARM_UP_STEPS, Plan
from bench.contestants.train_plan import KILLED_RANK, WORKERS
from bench.inputs import Inputs

# All ranks build or load the same weights, and no buffer changes, so DDP need not broadcast any.
_DDP = {
    "gradient_as_bucket_view": True,
    "static_graph": True,
    "init_sync": False,
    "broadcast_buffers": False,
}


def step(inputs: Inputs) -> Case:
    # Importing transformers takes seconds, which the other cases need not wait for.
    from bench.contestants.gpt2_work import state_bytes

    headrace, torchrun = _headrace(inputs, "step"), _torchrun(inputs, "step")
    return Case(
        work=f"{_work(inputs)} The mean of the steps between the first {WARM_UP_STEPS} and the "
        f"kill that do not overlap a checkpoint. DDP runs over Gloo with {describe(_DDP)}. Memory "
        "is the highest peak RSS of any worker: for Headrace through `attach`, the steps, two "
        "checkpoints and a recovery; for DDP through the steps and `torch.save`, but no restart.",
        unit="step",
        # How many steps overlap the checkpoint depends on the disk.
        rows_per_epoch=1,
        contestants=[headrace, torchrun],
        targets=[
            OverheadLimit(headrace, torchrun, 0),
            ExtraMemory(headrace, torchrun, state_bytes(inputs.quick), copies=1.3),
        ],
        as_time=True,
    )


def checkpoint(inputs: Inputs) -> Case:
    headrace = _headrace(inputs, "pause")
    stall = _headrace(inputs, "stall", "Headrace, only its stall between two steps")
    torchrun = dataclasses.replace(_torchrun(inputs, "pause"), name="torch.save on rank 0")
    return Case(
        work=f"{_work(inputs)} The pause is all the time that training loses: from the end of the "
        "step before the checkpoint to the end of the step in which its write is complete, less as "
        "many undisturbed steps of the same run. So it includes what a write in the background "
        "takes from the workers' cores. Both write to the same disk. Headrace also flushes its "
        "files; `torch.save` leaves them in the page cache.",
        unit="checkpoint",
        rows_per_epoch=1,
        contestants=[headrace, stall, torchrun],
        targets=[Speedup(headrace, torchrun, 2)],
        as_time=True,
    )


def recovery(inputs: Inputs) -> Case:
    headrace, torchrun = _headrace(inputs, "recovery"), _torchrun(inputs, "recovery")
    brief = Plan(inputs.quick, checkpoint_step=None, fatal_step=2)
    elastic = dataclasses.replace(
        headrace,
        name=f"Headrace, workers=(1, {WORKERS})",
        arguments={**headrace.arguments, "schedule": dataclasses.asdict(brief), "min_workers": 1},
        only_once=True,
    )
    return Case(
        work=f"{_work(inputs)} Rank {KILLED_RANK} gets a SIGKILL after a forward pass. From then "
        "to the end of the next committed step, even if it is one that is redone. That includes "
        "building the model again. New workers are forks of a process that has imported PyTorch, "
        "which for Headrace has also preloaded other slow modules; torchrun has no such setting. "
        "All but the elastic Headrace wait for a second worker; that one has a shorter run, with "
        f"the kill after {brief.fatal_step} steps.",
        unit="recovery",
        rows_per_epoch=1,
        contestants=[headrace, elastic, torchrun],
        targets=[Speedup(headrace, torchrun, 3), NothingRedone(headrace)],
        as_time=True,
    )


def _plan(inputs: Inputs) -> Plan:
    return Plan(inputs.quick, checkpoint_step=5, fatal_step=11)


def _work(inputs: Inputs) -> str:
    plan = _plan(inputs)
    return (
        f"GPT-2 with {'two narrow layers' if plan.small else '124M parameters'}, random weights "
        f"and fused AdamW on {WORKERS} workers, each with one sequence of {SEQUENCE_TOKENS} tokens "
        f"a step. Counting from 0, a checkpoint follows step {plan.checkpoint_step}, and a worker "
        f"is killed in step {plan.fatal_step}, or later if the checkpoint is still being written."
    )


def _run(inputs: Inputs) -> dict[str, object]:
    return {"disk": str(inputs.work_dir), "schedule": dataclasses.asdict(_plan(inputs))}


def _headrace(inputs: Inputs, figure: str, name: str = "Headrace") -> Contestant:
    arguments = {**_run(inputs), "min_workers": WORKERS}
    return Contestant(name, "headrace_gpt2.fit", arguments, figure=figure)


def _torchrun(inputs: Inputs, figure: str) -> Contestant:
    arguments = {**_run(inputs), "ddp": _DDP}
    return Contestant("torchrun, DDP", "torchrun_gpt2.run", arguments, figure=figure)
