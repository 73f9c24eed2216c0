"""The global shuffle that a job's nodes do between them."""

import hashlib
import os

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

import headrace as hr
from faults import Once
from processes import wait_until

ROWS = 240_000
ROW_BYTES = 8 * 21
EPOCHS = 2
SPREAD = {"cluster": "ray", "placement": "spread", "workers": 3}


@pytest.fixture
def stored(s3):
    """40 MB that do not compress."""
    folder = f"{s3.bucket}/noise"
    if s3.files.get_file_info(folder).type == pa.fs.FileType.NotFound:
        for part in range(6):
            noise = np.random.default_rng(part).random((21, ROWS // 6))
            table = pa.table({f"c{i}": column for i, column in enumerate(noise)})
            pq.write_table(
                table,
                f"{folder}/{part}",
                row_group_size=10_000,
                use_dictionary=False,
                filesystem=s3.files,
            )
    table = hr.read_parquet(f"s3://{folder}")
    return table.stack("x", table.schema)


def digest(batch):
    values = [
        np.asarray(value).tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
        for value in batch.values()
    ]
    return hashlib.sha1(b"".join([batch.ids.tobytes(), *values])).hexdigest()


def consume(ctx):
    """Gives each slice's digest, by epoch, step, world size and rank, and the ranks' statistics."""
    seen = {}
    ctx.attach(seen=seen)
    for epoch in ctx.epochs(EPOCHS):
        for batch in ctx.data["train"]:
            ctx.config.get("at", lambda *_: None)(ctx, "batch")
            digests = ctx.gather(digest(batch))
            seen[f"{epoch} {batch.step} {ctx.world_size}"] = digests
            ctx.step()
    return seen, ctx.gather(ctx.data["train"].stats())


def assert_as_on_one_machine(seen, dataset, steps, **options):
    assert len(seen) == EPOCHS * steps
    for size in {int(key.split()[2]) for key in seen}:
        ranks = [hr.Loader(dataset, rank=rank, world_size=size, **options) for rank in range(size)]
        for epoch in range(EPOCHS):
            for step, slices in enumerate(zip(*ranks, strict=True)):
                expected = [digest(batch) for batch in slices[: slices[0].global_rows]]
                assert seen.get(f"{epoch} {step} {size}", expected) == expected


def test_each_block_is_read_once_and_each_node_receives_about_its_share(cluster, stored, s3):
    options = {"global_batch_size": 7001, "shuffle": True, "epochs": EPOCHS}
    served = s3.served_bytes() if cluster.isolated else 0
    received = [node.received_bytes() for node in cluster.nodes if cluster.isolated]
    seen, stats = hr.fit(consume, data=hr.Loader(stored, **options), **SPREAD).value
    assert {each["strategy"] for each in stats} == {"cluster scatter"}
    assert sum(each["rows_read"] for each in stats) == EPOCHS * ROWS
    if cluster.isolated:
        data = EPOCHS * ROWS * ROW_BYTES
        served = s3.served_bytes() - served
        assert data < served < 1.2 * data
        # Besides its third of the files, a node gets the two thirds of its rows that others read.
        from_peers = sum(node.received_bytes() for node in cluster.nodes) - sum(received) - served
        # The count includes packet headers and Ray's own traffic. Sending every row would give 1.
        assert 0.6 * data < from_peers < 0.9 * data
    assert_as_on_one_machine(seen, stored, 35, **options)


def test_a_ramp_gives_each_rank_its_rows(cluster, stored):
    ramp = [(0, 7001), (20_000, 30_011), (ROWS + 50_000, 17_003)]
    options = {"global_batch_size": ramp, "shuffle": True, "epochs": EPOCHS, "buckets": 5}
    seen, stats = hr.fit(consume, data=hr.Loader(stored, **options), **SPREAD).value
    assert {each["strategy"] for each in stats} == {"cluster scatter"}
    assert_as_on_one_machine(seen, stored, (11 + 13) / EPOCHS, **options)


def test_a_killed_worker_loses_no_piece(cluster, stored, s3, tmp_path, isolated):
    options = {"global_batch_size": 7001, "shuffle": True, "epochs": EPOCHS, "buckets": 12}
    served = s3.served_bytes()
    config = {"at": Once(tmp_path / "fault", "batch", 10, rank=1)}
    result = hr.fit(consume, config=config, data=hr.Loader(stored, **options), **SPREAD)
    assert result.status["failures"] == 1
    assert s3.served_bytes() - served < 1.2 * EPOCHS * ROWS * ROW_BYTES
    assert_as_on_one_machine(result.value[0], stored, 35, **options)


def test_a_lost_nodes_pieces_are_made_again(cluster, disposable, stored, tmp_path):
    def hold(_ctx):
        (tmp_path / f"held-{os.getpid()}").touch()
        wait_until((tmp_path / "never").exists)

    options = {"global_batch_size": 7001, "shuffle": True, "epochs": EPOCHS, "buckets": 12}
    config = {"at": Once(tmp_path / "fault", "batch", 10, rank=1, action=hold)}
    loader = hr.Loader(stored, prefetch=1, **options)
    job = hr.start(
        consume, config=config, data=loader, **SPREAD | {"workers": (2, 3), "cpus_per_worker": 4}
    )
    try:
        pid = int(wait_until(lambda: list(tmp_path.glob("held-*")), seconds=90)[0].name[5:])
        disposable(next(node for node in cluster.nodes if pid in node.pids())).kill()
        seen, stats = job.wait().value
    finally:
        job.stop()
    assert {key.split()[2] for key in seen} == {"2", "3"}
    assert [each["strategy"] for each in stats] == ["cluster scatter"] * 2
    assert_as_on_one_machine(seen, stored, 35, **options)


@pytest.mark.filterwarnings("ignore:skipped row")
def test_ragged_rows_bad_rows_and_a_short_last_step_are_as_on_one_machine(tmp_path):
    words = [None if i % 40 == 7 else "w" * (i % 50) for i in range(501)]
    pq.write_table(pa.table({"word": words, "n": range(501)}), tmp_path / "t", row_group_size=37)
    dataset = hr.read_parquet(tmp_path / "t", filters=[("n", ">", 19)])
    options = {"global_batch_size": 20, "shuffle": True, "buckets": 5, "on_error": "skip"}
    seen, _ = hr.fit(consume, data=hr.Loader(dataset, **options), **SPREAD).value
    assert_as_on_one_machine(seen, dataset, 25, **options)
    with pytest.raises(hr.TrainingError, match="column 'word' is null in row"):
        hr.fit(consume, data=hr.Loader(dataset, **options | {"on_error": "raise"}), **SPREAD)
