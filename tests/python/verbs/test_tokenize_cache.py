"""`tokenize` runs once for a host: the cache's key, kills, ranks, and other nodes."""

import pickle
import signal
import subprocess
import sys
import threading

import pytest
from tokenizers import Tokenizer

import headrace as hr
from passes import read_all
from processes import cache_entries, started, wait_until
from tiny_tokenizers import texts, tokenizer_json, write_lines

TEXTS = [f"{n} {text}" for n, text in enumerate(texts(4000, most_words=200))]
IDS = [list(text.encode()) for text in TEXTS]

# It logs each row that it tokenizes, and stalls at a row for as long as a file of that name exists.
PROGRAM = """
import pathlib, time
lines, folder = map(pathlib.Path, sys.argv[1:3])

class Logging:
    def __call__(self, batch):
        rows = [text.split()[0] for text in batch]
        if len(rows) > 8:
            with open(os.environ["LOG"], "a") as log:
                print(*rows, file=log)
            while set(rows) & set(os.listdir(os.path.dirname(os.environ["LOG"]))):
                time.sleep(0.01)
        return [list(text.encode()) for text in batch]

def tokenize(**options):
    return hr.read_json(lines).tokenize("text", Logging(), version="1", **options)

os.environ["LOG"] = str(folder / sys.argv[3])
"""
TOKENIZE = PROGRAM + "print(sum(len(row['input_ids']) for row in tokenize(processes=1)))"


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("lines") / "a.jsonl", [{"text": t} for t in TEXTS])


def ids_of(dataset):
    return read_all(dataset, 500)["input_ids"]


def logged(path):
    return list(map(int, path.read_text().split())) if path.exists() else []


def finish(process):
    output, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (0, "")
    return output.strip()


def test_a_later_program_finds_the_ids_of_the_same_tokenizer(lines, tmp_path, run_python):
    (tmp_path / "tokenizer.json").write_text(tokenizer_json())
    hr.read_json(lines).limit(100).tokenize("text", Tokenizer.from_str(tokenizer_json()))
    before = cache_entries()
    program = "hr.read_json(sys.argv[1]).limit(100).tokenize('text', sys.argv[2])"
    run_python(program, lines, tmp_path / "tokenizer.json")
    assert cache_entries() == before != set()


def test_a_changed_tokenizer_or_file_gives_new_ids(tmp_path):
    def tokenized(text, size):
        path = tmp_path / "a.jsonl"
        if not path.exists() or text not in path.read_text():
            write_lines(path, [{"text": text}])
        (tmp_path / "tokenizer.json").write_text(tokenizer_json(size))
        return ids_of(hr.read_json(path).tokenize("text", tmp_path / "tokenizer.json", processes=0))

    for text, size in [("the heron", 300), ("the heron", 270), ("heron the", 270)]:
        assert tokenized(text, size) == [Tokenizer.from_str(tokenizer_json(size)).encode(text).ids]


def test_a_function_is_cached_only_under_a_version_and_for_its_own_tokenizer(lines):
    few = hr.read_json(lines).limit(20)

    def new_entries(size, **options):
        tokenizer, before = Tokenizer.from_str(tokenizer_json(size)), cache_entries()
        dataset = few.tokenize(
            "text", lambda batch: [tokenizer.encode(it).ids for it in batch], processes=0, **options
        )
        assert ids_of(dataset) == [tokenizer.encode(text).ids for text in TEXTS[:20]]
        return len(cache_entries() - before)

    assert [new_entries(300), new_entries(300)] == [1, 1]
    assert [new_entries(300, version=version) for version in "112"] == [1, 0, 1]
    assert new_entries(270, version="1") == 1


def test_ids_are_stored_narrow_and_stay_while_they_are_in_use(lines):
    dataset = hr.read_json(lines).tokenize("text", lambda b: [list(t.encode()) for t in b])
    assert sum(path.stat().st_size for path in cache_entries()) < 2.1 * sum(map(len, IDS))
    before = cache_entries()
    subprocess.run([sys.executable, "-m", "headrace", "cache", "clear"], check=False)
    assert (cache_entries(), ids_of(dataset)) == (before, IDS)


def test_a_full_cache_names_the_remedy(lines, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_SIZE", "1MiB")
    with pytest.raises(hr.BudgetError, match="cannot keep the tokens.*HEADRACE_CACHE_SIZE"):
        hr.read_json(lines).tokenize("text", lambda b: [list(t.encode()) for t in b], processes=0)


def test_it_goes_on_after_a_kill_with_the_pieces_that_are_left(lines, tmp_path):
    (tmp_path / "3000").touch()
    with started(TOKENIZE, lines, tmp_path, "first"):
        wait_until(lambda: 3000 in logged(tmp_path / "first"))
    (tmp_path / "3000").unlink()
    with started(TOKENIZE, lines, tmp_path, "second") as second:
        assert int(finish(second)) == sum(map(len, IDS))
    rows = logged(tmp_path / "second")
    assert 1000 < rows[0] <= 3000
    assert rows == list(range(rows[0], 4000))


@pytest.mark.parametrize("killed", [False, True])
def test_a_late_rank_takes_the_other_pieces_and_waits_for_the_last(lines, tmp_path, killed):
    (tmp_path / "0").touch()
    with started(TOKENIZE, lines, tmp_path, "early") as early:
        wait_until(lambda: logged(tmp_path / "early"))
        with started(TOKENIZE, lines, tmp_path, "late") as late:
            wait_until(lambda: 3999 in logged(tmp_path / "late"))
            assert late.poll() is None
            if killed:
                early.send_signal(signal.SIGKILL)
                early.wait()
            (tmp_path / "0").unlink()
            for rank in [late] if killed else [late, early]:
                assert int(finish(rank)) == sum(map(len, IDS))
    kept = [] if killed else logged(tmp_path / "early")
    assert sorted(kept + logged(tmp_path / "late")) == list(range(4000))


def test_ranks_that_come_together_use_each_cpu_once(lines, tmp_path):
    program = PROGRAM + (
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "print('calling', flush=True)\n"
        "tokenize()\n"
    )
    (tmp_path / "0").touch()
    with started(program, lines, tmp_path, "first") as first:
        wait_until(lambda: logged(tmp_path / "first"))
        with started(program, lines, tmp_path, "second") as second:
            second.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                second.wait(1)
            (tmp_path / "0").unlink()
            finish(first), finish(second)
    assert [logged(tmp_path / name) for name in ("first", "second")] == [list(range(4000)), []]


def test_a_warm_host_waits_for_a_cold_one_outside_the_collective(lines, tmp_path):
    program = PROGRAM + (
        "import datetime, torch.distributed as dist\n"
        "rank = int(sys.argv[4])\n"
        "os.environ['HEADRACE_CACHE_DIR'] = str(folder / f'cache-{rank}')\n"
        "if rank == 0:\n"
        "    tokenize(processes=0)\n"
        "    (folder / '0').touch()\n"
        "dist.init_process_group('gloo', f'file://{folder}/store', rank=rank, world_size=2)\n"
        "tokenize(processes=0)\n"
        "print((folder / '0').exists())\n"
        "dist.barrier()\n"
        "dist.destroy_process_group()\n"
    )
    with (
        started(program, lines, tmp_path, "warm", 0) as warm,
        started(program, lines, tmp_path, "cold", 1) as cold,
    ):
        wait_until(lambda: logged(tmp_path / "cold"), 60)
        with pytest.raises(subprocess.TimeoutExpired):
            warm.wait(1)
        (tmp_path / "0").unlink()
        assert [finish(warm), finish(cold)] == ["False", "False"]


def test_the_tokenizer_travels_to_a_host_whose_cache_is_cold(lines, tmp_path, monkeypatch):
    (tmp_path / "tokenizer.json").write_text(tokenizer_json())
    dataset = hr.read_json(lines).limit(100).tokenize("text", tmp_path / "tokenizer.json")
    (tmp_path / "tokenizer.json").unlink()
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "elsewhere"))
    assert ids_of(pickle.loads(pickle.dumps(dataset))) == ids_of(dataset)
    assert len(cache_entries()) == 1


def test_a_tokenizer_that_cannot_travel_serves_its_own_host(lines, tmp_path, monkeypatch):
    lock = threading.Lock()

    def locking(batch):
        with lock:
            return [list(text.encode()) for text in batch]

    pickled = pickle.dumps(hr.read_json(lines).tokenize("text", locking))
    assert ids_of(pickle.loads(pickled)) == IDS
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path))
    with pytest.raises(hr.DataError, match="no tokens for.*could not be pickled"):
        pickle.loads(pickled)


def test_the_workers_of_fit_tokenize_where_the_cache_is_cold(lines, tmp_path, monkeypatch):
    dataset = hr.read_json(lines).tokenize("text", lambda b: [list(t.encode()) for t in b])
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "elsewhere"))

    def train(ctx):
        for _ in ctx.epochs(1):
            tokens = sum(len(batch["input_ids"].values) for batch in ctx.data["train"])
            ctx.report(tokens=int(ctx.sum(tokens)))

    result = hr.fit(train, data=hr.Loader(dataset, global_batch_size=500), workers=2)
    assert result.metrics["tokens"] == sum(map(len, IDS))
    assert cache_entries()
