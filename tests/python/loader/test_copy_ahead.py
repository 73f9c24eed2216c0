"""The thread that copies the next batch holds nobody up. The `meta` device stands in for a GPU."""

import threading
import weakref

import pytest
import torch

import faults
import headrace as hr
from processes import wait_until


def test_ctrl_c_a_restore_and_the_exit_do_not_wait_for_the_next_batch(run_python):
    program = """
        import signal, threading
        import numpy as np
        stalled, go_on, sampled = threading.Semaphore(0), threading.Semaphore(0), False

        def stall(row):
            if row["n"] in (2, 4) and sampled:
                stalled.release()
                go_on.acquire()
            return {"n": row["n"]}

        dataset = hr.from_numpy({"n": np.arange(8)}).map(stall, processes=0)
        sampled = True
        # Without prefetching, only the copy thread's peek can have asked for the second batch.
        loader = hr.Loader(dataset, batch_size=2, prefetch=0, device="meta")
        next(batches := iter(loader))
        stalled.acquire()
        loader.load_state_dict(loader.state_dict())
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            next(batches := iter(loader))
        except KeyboardInterrupt:
            print(loader.state_dict()["position"])
        go_on.release()
        next(batches)
        stalled.acquire()
    """
    assert run_python(program) == "2"


def test_a_survivor_that_waits_for_a_batch_regroups(table, tmp_path, capsys):
    def stall(row):
        if (
            row["id"] == 8
            and (tmp_path / "began").exists()
            and faults.first_time(tmp_path / "stalled")
        ):
            # It goes on only once the next attempt has begun.
            wait_until((tmp_path / "regrouped").exists, 100)
        return {"id": row["id"]}

    def train(ctx):
        (tmp_path / "began").touch()
        if (tmp_path / "died").exists():
            (tmp_path / "regrouped").touch()
        ctx.attach(state={})
        for _ in ctx.epochs(1):
            for _ in ctx.data["train"]:
                ctx.step()
                if ctx.rank == 1 and ctx.steps == 2 and not (tmp_path / "died").exists():
                    wait_until((tmp_path / "stalled").exists)
                    (tmp_path / "died").touch()
                    faults.die()
        return ctx.rows

    dataset = table.select("id").limit(16).map(stall, processes=0)
    loader = hr.Loader(dataset, global_batch_size=4, prefetch=0, device="meta")
    result = hr.fit(train, data=loader, workers=2)
    assert (result.value, result.status["failures"]) == (16, 1)
    assert "is replaced" not in capsys.readouterr().err


@pytest.mark.parametrize("end", ["dropped", "closed", "failed"])
def test_the_batch_that_was_copied_ahead_ends_with_its_pass(table, monkeypatch, end):
    copies = []

    def to(tensor, *arguments, plain=torch.Tensor.to, **options):
        copy = plain(tensor, *arguments, **options)
        copies.append(weakref.ref(copy))
        return copy

    monkeypatch.setattr(torch.Tensor, "to", to)
    before = set(threading.enumerate())
    loader = hr.Loader(table.select("id"), batch_size=2, device="meta")
    next(batches := iter(loader))
    [thread] = (it for it in set(threading.enumerate()) - before if it.name == "hr-copy")
    wait_until(lambda: len(copies) == 2)
    if end == "failed":
        next(iter(loader))
        with pytest.raises(hr.StateError):
            next(batches)
    elif end == "closed":
        loader.close()
    else:
        del batches
    assert copies[1]() is None
    if end != "failed":
        thread.join()
