"""The processes of map are forks of warm ones, which must not show in any result."""

import importlib
import os
import pickle
import signal
import sys
import textwrap
import uuid

import numpy as np
import psutil
import pytest

import faults
import headrace as hr
from passes import read_all
from processes import started, wait_until

LOGS_ITS_IMPORT = """
import os
with open(__file__ + ".log", "a") as log:
    print(os.getpid(), file=log)
"""

TWO_PROCESSES = """
import os, pathlib, time

def meet(row):
    "Beyond the rows that settle the columns, waits until two processes have come."
    if row["x"] >= 16:
        pathlib.Path(f"{__file__}.{os.getpid()}.here").touch()
        while len(list(pathlib.Path(__file__).parent.glob("*.here"))) < 2:
            time.sleep(0.001)
    return os.getpid()
"""


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes and imports a module, which is the user's own or looks installed."""
    names = []

    def write(source, installed=False):
        folder = tmp_path / ("site-packages" if installed else "own")
        folder.mkdir(exist_ok=True)
        names.append(f"module_{uuid.uuid4().hex}")
        (folder / f"{names[-1]}.py").write_text(source)
        monkeypatch.syspath_prepend(folder)
        return importlib.import_module(names[-1])

    yield write
    for name in names:
        del sys.modules[name]


def importers(module):
    """How many other processes have imported the module."""
    with open(module.__file__ + ".log") as log:
        return len(set(map(int, log)) - {os.getpid()})


def in_two_processes(function):
    """Returns the rows that the function has made after both processes had come."""
    made = read_all(hr.from_numpy(x=range(24)).map(function, processes=2), 1, threads=2)
    assert len(set(made["process"][16:])) == 2
    return {name: column[16:] for name, column in made.items()}


def test_libraries_and_the_function_are_loaded_once_for_all_processes(write_module):
    at_top, inside = (write_module(LOGS_ITS_IMPORT, installed=True) for _ in range(2))
    own = write_module(
        f"{LOGS_ITS_IMPORT}{TWO_PROCESSES}import sys, {at_top.__name__}\n"
        "def function(row):\n"
        f"    import {inside.__name__}\n"
        "    return {'process': meet(row), 'torch': 'torch' in sys.modules}"
    )
    assert not in_two_processes(own.function)["torch"].any()
    assert [importers(module) for module in (at_top, inside, own)] == [1, 1, 1]


@pytest.mark.parametrize("installed", [False, True])
def test_a_file_that_an_import_opens_has_an_offset_in_each_process(write_module, installed):
    module = write_module(
        f"{TWO_PROCESSES}file, reads = open(__file__, 'rb', buffering=0), []\n"
        "def function(row):\n"
        "    reads.append(file.read(1))\n"
        "    return {'process': meet(row), 'drift': file.tell() - len(reads)}",
        installed,
    )
    with module.file:
        assert not in_two_processes(module.function)["drift"].any()


@pytest.mark.parametrize(
    ("source", "installed"),
    [
        ("import numpy\nown = numpy.random.default_rng()\nvalue = own.random()", False),
        ("import random\nown = random.Random()\nvalue = own.random()", True),
        ("import random\nclass Own: rng = random.Random()\nvalue = Own.rng.random()", True),
        (
            "import torch\nown = {'a': (torch.Generator(),)}\nvalue = own['a'][0].seed() % 2**62",
            False,
        ),
        ("import mmap\nown = mmap.mmap(-1, 8)\nvalue = os.getpid()", False),
        (
            "import threading\nthreading.Thread(target=time.sleep, args=[5], daemon=True).start()\n"
            "value = os.getpid()",
            False,
        ),
    ],
    ids=["generator", "a library's generator", "a class's", "torch's", "shared memory", "thread"],
)
def test_what_forks_would_share_or_lack_is_made_in_each_process(write_module, source, installed):
    function = "\ndef function(row): return {'process': meet(row), 'value': value}"
    module = write_module(TWO_PROCESSES + source + function, installed)
    assert len(set(in_two_processes(module.function)["value"])) == 2


def test_what_pytorch_imports_for_a_library_does_not_keep_that_from_being_shared(write_module):
    library = write_module(
        f"{LOGS_ITS_IMPORT}{TWO_PROCESSES}import sympy.core.random\nfrom random import uniform\n"
        "def function(row): return {'process': meet(row)}",
        installed=True,
    )
    in_two_processes(library.function)
    assert importers(library) == 1


def test_a_later_map_gets_the_module_folder_and_environment_of_its_time(
    write_module, tmp_path, monkeypatch
):
    source = (
        "import os\ndef function(_): return {'seen': f'%s {os.getcwd()} ' + os.environ['RANK']}"
    )
    module = write_module(source % "old")
    rows = hr.from_numpy(x=range(2))
    monkeypatch.setenv("RANK", "0")
    first = rows.map(module.function, processes=1, version="1")
    assert read_all(first, rank=0, world_size=1)["seen"][0] == f"old {os.getcwd()} 0"
    with open(module.__file__, "w") as file:
        file.write(source % "edited")
    second = rows.map(module.function, processes=1, version="1")
    assert read_all(second, rank=0, world_size=1)["seen"][0] == f"edited {os.getcwd()} 0"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RANK", "1")
    third = pickle.loads(pickle.dumps(second))
    assert read_all(third, rank=0, world_size=1)["seen"][0] == f"edited {tmp_path} 1"


def test_a_process_that_dies_in_unpickling_is_named_with_its_signal(write_module):
    module = write_module(
        f"import os\nif os.getpid() != {os.getpid()}: os.kill(os.getpid(), {int(signal.SIGALRM)})\n"
        "def function(row): return row"
    )
    with pytest.raises(hr.Error, match="process of map.. was ended by signal 14"):
        read_all(hr.from_numpy(x=range(2)).map(module.function, processes=1))


@pytest.mark.parametrize("generation", [0, 1, 2])
def test_a_lost_warm_process_is_an_error_and_is_started_again(generation):
    rows = hr.from_numpy(x=range(2)).map(lambda _: {"process": os.getpid()}, processes=1)
    (process,) = set(read_all(rows)["process"].tolist())
    psutil.Process(process).parents()[generation].kill()
    wait_until(lambda: not faults.alive(process))
    with pytest.raises(hr.Error, match="process of map.. was ended by signal 9"):
        read_all(rows, threads=1)
    assert process not in read_all(rows)["process"]


@pytest.mark.parametrize("stage", ["import", "call"])
def test_nothing_outlives_a_killed_program(tmp_path, stage):
    (tmp_path / "site-packages").mkdir()
    library = """
        import os, re, subprocess
        def hang(stage):
            if os.environ.get("HANG") == stage:
                subprocess.Popen(["sleep", "100"])
                print("hangs", flush=True)
                re.match("(a*)*b", "a" * 99)  # This keeps the GIL.
        hang("import")
        def function(row):
            hang("call")
            return row
    """
    (tmp_path / "site-packages" / "library.py").write_text(textwrap.dedent(library))
    program = """
        sys.path.append(sys.argv[1])
        import library
        rows = hr.from_numpy(x=range(2)).map(library.function, processes=1)
        os.environ["HANG"] = sys.argv[2]
        next(iter(hr.Loader(rows, batch_size=2)))
    """
    with started(program, tmp_path / "site-packages", stage) as process:
        assert process.stdout.readline() == "hangs\n"
        family = psutil.Process(process.pid).children(recursive=True)
    wait_until(lambda: not any(faults.alive(member.pid) for member in family))


def test_a_command_can_take_the_place_of_the_warm_processes(run_python):
    program = """
        import os
        serve = '''if True:
            import pickle, sys
            from headrace import _native
            _native.serve_map(_native.map_socket, lambda it: pickle.loads(it.split(b"\\\\0", 1)[1]))
        '''
        hr._native.set_map_command([os.fsencode(word) for word in (sys.executable, "-c", serve)])
        rows = hr.from_numpy(x=range(2)).map(lambda _: {"parent": os.getppid()}, processes=1)
        print(next(iter(hr.Loader(rows, batch_size=2)))["parent"].tolist() == [os.getpid()] * 2)
    """
    assert run_python(program) == "True"


def test_a_dataset_whose_function_was_pickled_without_a_preamble_runs(monkeypatch):
    def first_release(function):
        return pickle.dumps((sys.path, hr._pickling.dumps(function)))

    monkeypatch.setattr(hr.mapping._processes, "_payload", first_release)
    rows = hr.from_numpy(x=range(3)).map(lambda row: {"x": row["x"] * 2}, processes=1)
    assert read_all(rows)["x"].tolist() == [0, 2, 4]


COUNTS_ITS_CALLS = """
calls = []
def function(row):
    calls.append(row)
    return {"calls": len(calls)}
"""


@pytest.mark.parametrize("made_in_trial", [False, True])
def test_trials_share_what_is_loaded_and_no_state(write_module, made_in_trial):
    library = write_module(LOGS_ITS_IMPORT, installed=True)
    own = write_module(f"{LOGS_ITS_IMPORT}import {library.__name__}{COUNTS_ITS_CALLS}")
    name = own.__name__

    def data(_config=None):
        function = importlib.import_module(name).function
        return hr.Loader(hr.from_numpy(x=[0]).map(function, processes=1), batch_size=1)

    def train(ctx):
        for batch in ctx.data["train"]:
            ctx.report({"calls": int(batch["calls"][0])})

    result = hr.tune(
        train,
        space={"n": hr.grid([1, 2, 3])},
        data=data if made_in_trial else data(),
        metric="calls",
        max_concurrent=1,
    )
    assert [trial.score for trial in result.trials] == [1, 1, 1]
    # A trial that makes its data imports both modules itself, and may have changed what they read.
    assert [importers(library), importers(own)] == ([3 + 1, 3 + 3] if made_in_trial else [1, 1])


def test_a_replacement_worker_loads_nothing_again_but_a_later_run_does(write_module, tmp_path):
    own = write_module(f"{LOGS_ITS_IMPORT}def function(row):\n    print('mapped')\n    return row")
    data = hr.Loader(hr.from_numpy(x=np.arange(4)).map(own.function, processes=1), batch_size=2)
    killed = tmp_path / "killed"

    def train(ctx):
        for _ in ctx.data["train"]:
            if not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    assert hr.fit(train, data=data).status["failures"] == 1
    assert importers(own) == 1
    hr.fit(train, data=data)
    assert importers(own) == 2


@pytest.mark.parametrize("place", ["function", "waiting"])
def test_a_thread_that_wakes_while_python_shuts_down_does_not_abort(run_python, place):
    program = """
        import os, threading, time
        blocked, (wait, wake) = threading.Event(), os.pipe()

        class WakesAtShutdown:
            def __del__(self, os=os, sleep=time.sleep, wake=wake, ending=sys.is_finalizing):
                os.write(1, b"%r" % ending())
                os.write(wake, b"go")
                sleep(0.3)  # The thread asks for the GIL meanwhile.

        def function(row):
            if row["x"] == 17:
                blocked.set()
                os.read(wait, 1)
            return row

        rows = hr.from_numpy(x=range(20)).map(function, processes=0)
        if sys.argv[1] == "function":
            loader = hr.Loader(rows, batch_size=10, threads=1)
            next(iter(loader))
        else:
            threading.Thread(target=lambda: rows[17], daemon=True).start()
        blocked.wait()
        sys.modules["keeper"] = type(sys)("keeper")
        sys.modules["keeper"].last = WakesAtShutdown()
    """
    assert run_python(program, place) == "True"
