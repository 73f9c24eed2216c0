"""Runs the trainers for `headrace bench shuffle --cluster`, which starts this module.

A request is a line of JSON and a dataset's plan. Its answer is lines of JSON and an empty one: a
string for a failure, or else these records.

    ["epoch", epoch, seconds]
    ["task", epoch, stage, seconds]
    ["sample", epoch, memory bytes, scratch bytes]
    ["block", epoch, rank, rows, checksum, arrived, counted]
"""

import contextlib
import json
import os
import secrets
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

import headrace as hr
from headrace import _native

Record = list[Any]


class _LoggingLoader(hr.Loader):
    def _open(self, options: _native.LoaderOptions) -> _native.Loader:
        self.stages = options.log_stages()
        return super()._open(options)


def _checksum(keys: npt.NDArray[np.int64]) -> int:
    """Computes the same checksum as `KeyTally` in the C++ program, which compares the two."""
    bits = keys.view(np.uint64) + np.uint64(1)
    for _ in range(2):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return int(bits.sum())


def _epoch(ctx: hr.Context, epoch: int) -> Iterator[Record]:
    loader = ctx.data["train"]
    ctx.sum(0)
    start, sampled = time.perf_counter(), -float("inf")
    for block in loader:
        arrived = time.perf_counter() - start
        tally = block.rows, _checksum(block["key"])
        yield ["block", epoch, ctx.rank, *tally, arrived, time.perf_counter() - start]
        stats = loader.stats()
        due = ctx.rank == 0 and arrived >= sampled + ctx.config["sample_period"]
        held = np.array([due, stats["memory_bytes"]], float)
        memory = ctx.sum(held)[1]
        if due:
            sampled = arrived
            yield ["sample", epoch, memory, stats["scratch_bytes"]]
    ctx.sum(0)
    if ctx.rank == 0:
        yield ["epoch", epoch, time.perf_counter() - start]


def _open_loader(request: dict[str, Any]) -> hr.Loader:
    return _LoggingLoader(request["table"], shuffle="global", **request["loader"])


def _count(ctx: hr.Context) -> list[Record]:
    epochs = ctx.epochs(ctx.config["loader"]["epochs"])
    records = [record for epoch in epochs for record in _epoch(ctx, epoch)]
    tasks = ctx.data["train"].stages.take()
    records += [["task", epoch, stage, seconds] for stage, epoch, seconds in tasks]
    return [record for own in ctx.gather(records) for record in own]


def _trial(request: dict[str, Any]) -> list[Record]:
    result = hr.fit(
        _count,
        config=request,
        data=_open_loader,
        workers=request["trainers"],
        cluster=request["address"],
        placement="spread",
        storage=f"{request['storage'].rstrip('/')}/_runs/{secrets.token_hex(6)}",
        max_failures=0,  # The timings of a run that recovered would mean nothing.
    )
    return list(result.value)


def main() -> None:
    os.set_inheritable(3, False)
    with contextlib.suppress(KeyboardInterrupt, ConnectionError), open(3, "w") as answers:
        for line in sys.stdin.buffer:
            request = json.loads(line)
            plan = sys.stdin.buffer.read(request["plan_bytes"])
            try:
                records = _trial({**request, "table": hr.Dataset(_native.deserialize(plan))})
                answers.writelines(f"{json.dumps(record)}\n" for record in records)
            except hr.Error as error:
                print(
                    json.dumps(str(error).replace("pass storage=", "pass --storage")), file=answers
                )
            print(file=answers, flush=True)
