"""What each further process of a mapped function costs."""

from bench.case import Case, Contestant, MemoryRatio, Speedup
from bench.inputs import Inputs


def against_data_loader(inputs: Inputs) -> Case:
    further = 2 if inputs.quick else 8
    headrace = Contestant("Headrace", "further_processes.mapped", {"further": further})
    usual = Contestant("DataLoader", "further_processes.data_loader", {"further": further})
    return Case(
        work=f"A torchvision transform runs on a few rows in one process, and in {further} more. "
        "The time is the CPU time, and the memory is the PSS, that each further process adds to "
        "the whole program. A DataLoader forks its workers from the program itself.",
        unit="process",
        rows_per_epoch=1,
        contestants=[headrace, usual],
        targets=[Speedup(headrace, usual, 0.5), MemoryRatio(headrace, usual, 2)],
        as_time=True,
    )
