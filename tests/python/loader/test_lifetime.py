"""Closing, Ctrl-C, forks and the interpreter's exit."""

import gc

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from sample_files import photo


@pytest.fixture(scope="module")
def slow_folder(tmp_path_factory):
    """Links to one large image: many seconds of decoding in little space."""
    folder = tmp_path_factory.mktemp("slow")
    photo(1200, 1200).save(folder / "0.png", compress_level=1)
    for i in range(1, 3000):
        (folder / f"{i}.png").symlink_to("0.png")
    return folder


def test_a_closed_loader_gives_no_batch_but_keeps_its_state(table):
    with hr.Loader(table, batch_size=4) as loader:
        batches = iter(loader)
        next(batches)
    loader.close()
    for iterator in (batches, loader):
        with pytest.raises(hr.StateError, match="closed"):
            list(iterator)
    assert (loader.state_dict()["position"], loader.stats()["memory_bytes"]) == (4, 0)


@pytest.mark.parametrize("closed", [True, False], ids=["closed", "dropped"])
def test_threads_end_with_their_loader(table, closed):
    loader = hr.Loader(table, batch_size=4, threads=40)
    next(iter(loader))
    running = psutil.Process().num_threads()
    if closed:
        loader.close()
    else:
        del loader
        gc.collect()
    assert psutil.Process().num_threads() < running - 30


@pytest.mark.parametrize("suffix", ["", ".cache()"], ids=["in a batch", "in filling the cache"])
def test_ctrl_c_is_prompt_and_moves_no_cursor(run_python, slow_folder, suffix):
    program = f"""
        import os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        dataset = hr.read_images(sys.argv[1]).decode_image("image", hr.image.Resize((8, 8))){suffix}
        loader = hr.Loader(dataset, batch_size=3000, threads=2)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        start = time.monotonic()
        try:
            next(iter(loader))
        except KeyboardInterrupt:
            loader.close()
            print(time.monotonic() - start < 5, loader.epoch, loader.state_dict()["position"])
    """
    assert run_python(program, slow_folder) == "True 0 0"


def test_closing_releases_a_thread_that_waits_for_a_batch(run_python, slow_folder):
    program = """
        import threading
        dataset = hr.read_images(sys.argv[1]).decode_image("image", hr.image.Resize((8, 8)))
        loader = hr.Loader(dataset, batch_size=3000, threads=2)
        threading.Timer(0.2, loader.close).start()
        try:
            next(iter(loader))
        except hr.StateError as error:
            print(error)
    """
    assert run_python(program, slow_folder) == "the loader is closed"


def test_a_forked_child_gets_an_error_and_can_make_its_own_loader(run_python, table_folder):
    program = """
        import os
        dataset = hr.read_parquet(sys.argv[1])
        unstarted, started = (hr.Loader(dataset, batch_size=10, shuffle=True) for _ in range(2))
        batches = iter(started)
        held = next(batches)
        if os.fork() == 0:
            try:
                next(batches)
            except hr.StateError as error:
                print("forked" in str(error), (held["id"] == held.ids).all())
            print(len(list(unstarted)), len(list(hr.Loader(dataset, batch_size=10))))
            sys.exit()
        print(os.wait()[1], len(list(batches)))
    """
    assert run_python(program, table_folder).splitlines() == ["True True", "11 11", "0 10"]


def test_a_child_forked_while_threads_decode_pages_reads_the_same_row_group(run_python, tmp_path):
    """The parent's threads hold locks on the pages that scanners of one row group share."""
    columns = {f"x{i}": np.random.default_rng(i).random(20_000) for i in range(40)}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", compression="gzip")
    program = """
        import os, signal, time
        dataset = hr.read_parquet(sys.argv[1])
        for attempt in range(6):
            with hr.Loader(dataset, batch_size=500, shuffle="window", prefetch=500) as busy:
                next(iter(busy))
                time.sleep(attempt / 500)
                if os.fork() == 0:
                    signal.alarm(60)
                    os._exit(len(list(hr.Loader(dataset, batch_size=500, shuffle="window"))))
                print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    """
    assert run_python(program, tmp_path / "t.parquet").split() == ["40"] * 6


def test_the_interpreter_exits_cleanly_with_a_busy_loader(run_python, slow_folder):
    program = """
        dataset = hr.read_images(sys.argv[1]).decode_image("image", hr.image.Resize((8, 8)))
        batches = iter(hr.Loader(dataset, batch_size=2, prefetch=1000))
        held = next(batches)
        print(held.rows, "torch" in sys.modules)
    """
    assert run_python(program, slow_folder) == "2 False"


@pytest.mark.parametrize("call", ["list(loader)", "hr.read_images(sys.argv[1])"])
def test_the_interpreter_exits_cleanly_with_a_daemon_thread_in_a_call(
    run_python, slow_folder, call
):
    program = f"""
        import contextlib, threading, time
        dataset = hr.read_images(sys.argv[1]).decode_image("image", hr.image.Resize((8, 8)))
        loader = hr.Loader(dataset, batch_size=3000)
        def work():
            with contextlib.suppress(hr.StateError):
                while True:
                    {call}
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
        print("done")
    """
    assert run_python(program, slow_folder) == "done"
