"""`mix`: shares, passes, draws, and the ways in which its sources are read."""

import os
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch

import headrace as hr
from mixes import assert_whole_passes, endless, numbers, rows_in, take
from numbered_rows import checked_steps, write_numbered
from passes import ranks

# A loader of packs also sees the models that other tests have left in the process.
pytestmark = pytest.mark.filterwarnings("error", "ignore:this headrace Loader gives packed rows")

SIZES = {"web": 103, "code": 17, "books": 1}
WEIGHTS = {"web": 0.7, "code": 0.25, "books": 0.05}


def three(**options):
    return hr.mix({name: numbers(size) for name, size in SIZES.items()}, WEIGHTS, **options)


@pytest.mark.parametrize("count", [1, 2, 8, 300])
def test_every_stretch_has_each_sources_share_to_within_a_few_rows(count):
    weights = np.random.default_rng(count).lognormal(0, 2, count)
    mixed = hr.mix([numbers(50)] * count, weights, rows=20_000)
    sources = next(iter(hr.Loader(mixed, batch_size=20_000, seed=count))).sources
    for source, share in enumerate(weights / weights.sum()):
        surplus = np.cumsum(sources == source) - share * np.arange(1, 20_001)
        assert np.abs(surplus).max() < (1 if count <= 2 else 2.5)


def test_round_shares_of_a_round_batch_are_exact():
    mixed = hr.mix({"a": numbers(9), "b": numbers(5)}, {"a": 0.7, "b": 0.3}, rows=5000)
    for batch in hr.Loader(mixed, batch_size=50):
        assert Counter(batch.sources.tolist()) == {"a": 35, "b": 15}


def test_passes_run_on_across_epochs_and_hold_every_row_once(shuffle):
    loader = hr.Loader(three(rows=50), batch_size=8, shuffle=shuffle)
    assert len(loader) == 7
    rows = take(loader, 70)
    assert len(rows) == 500
    assert_whole_passes(rows, SIZES)
    web = [row for source, row in rows if source == "web"]
    assert (web[:103] == web[103:206] == list(range(103))) == (shuffle in ("none", "blocks"))


def test_by_default_an_epoch_is_as_long_as_the_sources_and_has_their_proportions():
    mixed = hr.mix([numbers(30), numbers(10)])
    assert (len(mixed), mixed.sources) == (40, [0, 1])
    rows = take(hr.Loader(mixed, batch_size=8, shuffle=True), 5)
    assert sorted(rows) == [(0, i) for i in range(30)] + [(1, i) for i in range(10)]


def test_the_order_depends_on_neither_the_ranks_nor_the_batch_nor_the_dicts_order(shuffle):
    expected = take(hr.Loader(three(rows=60), batch_size=1, shuffle=shuffle, seed=4), 60)
    turned = hr.mix({name: numbers(SIZES[name]) for name in reversed(SIZES)}, WEIGHTS, rows=60)
    loaders = ranks(
        pickle.loads(pickle.dumps(turned)), 5, global_batch_size=7, shuffle=shuffle, seed=4
    )
    steps = zip(*loaders, strict=True)
    assert [row for step in steps for batch in step for row in rows_in(batch)] == expected


def test_no_rank_is_left_with_one_source():
    mixed = hr.mix([numbers(10)] * 4, rows=2000)
    for loader in ranks(mixed, 4, batch_size=1):
        counts = Counter(source for source, _ in take(loader, 500))
        assert min(counts[source] for source in range(4)) > 90


def test_sources_of_one_size_are_shuffled_apart():
    rows = take(hr.Loader(hr.mix([numbers(50)] * 2), batch_size=100, shuffle=True), 1)
    assert [i for source, i in rows if source == 0] != [i for source, i in rows if source == 1]


def test_weights_change_at_positions_that_count_on_across_epochs():
    stages = [(0, {"a": 1}), (25, {"a": 1, "b": 3}), (65, {"b": 1})]
    mixed = hr.mix({"a": numbers(7), "b": numbers(9)}, stages, rows=30)
    rows = take(hr.Loader(mixed, batch_size=10, shuffle=True), 9)
    sources = [source for source, _ in rows]
    assert (sources[:25], sources[65:]) == (["a"] * 25, ["b"] * 25)
    assert Counter(sources[25:65]) == {"a": 10, "b": 30}
    assert_whole_passes(rows, {"a": 7, "b": 9})


def test_a_repeated_photo_gets_a_new_crop_whatever_else_is_in_the_mix(photos):
    def crops(mixed, steps):
        seen = {}
        for batch in hr.Loader(mixed, batch_size=17 * steps, shuffle=True):
            for (source, row), image in zip(rows_in(batch), batch["image"], strict=True):
                if source == "photos":
                    seen.setdefault(row, []).append(image.tobytes())
        return seen

    cropped = photos.decode_image("image", hr.image.RandomCrop(16))
    alone = crops(hr.mix({"photos": cropped}, rows=51), 3)
    assert all(len(set(each)) == 3 for each in alone.values())
    other = photos.decode_image("image", hr.image.Resize((16, 16)))
    assert crops(hr.mix({"other": other, "photos": cropped}, rows=102), 6) == alone


def test_a_map_after_the_mix_draws_anew_for_each_pass():
    mixed = hr.mix([numbers(1)], rows=20).map(lambda row: {"u": np.random.rand()}, processes=0)
    assert len(set(next(iter(hr.Loader(mixed, batch_size=20)))["u"])) == 20


@pytest.mark.parametrize("world_size", [1, 3])
def test_tables_over_the_budget_are_streamed_or_scattered_to_the_same_batches(
    tmp_path, shuffle, world_size
):
    parts = {
        name: write_numbered(tmp_path / name, rows, width=500, files=2, row_group_size=300)
        for name, rows in {"large": 5000, "larger": 7001, "small": 40}.items()
    }
    mixed = hr.mix(parts, [3, 5, 1], rows=9000)
    options = {"global_batch_size": 100, "shuffle": shuffle, "drop_last": True}
    options |= {"rank": world_size - 1, "world_size": world_size}
    if shuffle == "window":
        options |= {"lanes": 3, "window_rows": 64}
    tight, roomy = hr.Loader(mixed, memory="40MiB", **options), hr.Loader(mixed, **options)
    for _ in range(2):
        assert checked_steps(tight) == checked_steps(roomy)
    assert tight.stats()["strategy"] == ("scatter" if shuffle == "global" else "stream")
    assert roomy.stats()["strategy"] == "row store"
    take(roomy, 37)
    tight.load_state_dict(roomy.state_dict())
    roomy.load_state_dict(roomy.state_dict())
    assert checked_steps(tight) == checked_steps(roomy)


def test_many_small_tables_share_one_store():
    parts = [hr.from_arrow(pa.table({"x": np.arange(3 + i % 5) + 10 * i})) for i in range(60)]
    (batch,) = hr.Loader(hr.mix(parts), batch_size=300, shuffle=True)
    assert np.array_equal(batch["x"], 10 * batch.sources + batch.ids)
    files = Path(os.environ["HEADRACE_CACHE_DIR"]).rglob("*")
    assert sum(file.is_file() for file in files) < 5


def test_texts_and_bad_rows_come_through_streams_stores_and_arrays(tmp_path):
    def part(rows):
        values = [None if row == 3 else f"row {row}" for row in range(rows)]
        return hr.from_arrow(pa.table({"text": values}))

    mixed = hr.mix({"a": part(30), "b": part(20).cache()}, rows=100)
    for options in ({}, {"buckets": 2}):
        loader = hr.Loader(mixed, batch_size=9, shuffle=True, on_error="skip", **options)
        with pytest.warns(UserWarning, match="skipped row"):
            batches = list(loader)
        assert sum(batch.rows for batch in batches) == 96
        for batch in batches:
            assert batch["text"] == [f"row {row}" for _, row in rows_in(batch)]


def test_verbs_for_columns_follow_a_mix_and_its_rows_can_be_looked_at():
    mixed = hr.mix({"a": numbers(4), "b": numbers(3, first=100)}, rows=12)
    mixed = mixed.scale("x", 2).rename({"x": "y"}).cache()
    batch = next(iter(hr.Loader(mixed, batch_size=12, output="torch")))
    expected = [2.0 * (row + 100 * (source == "b")) for source, row in rows_in(batch)]
    assert batch["y"].tolist() == [row["y"] for row in mixed] == expected
    assert rows_in(mixed.head(12)) == rows_in(batch)
    assert mixed[-1] == {"y": expected[-1]}
    assert len(mixed.limit(5)) == 5


def test_datasets_of_pytorch_mix_too():
    parts = [torch.utils.data.TensorDataset(torch.full((5,), value)) for value in (1, 2)]
    mixed = hr.mix([hr.from_torch(part, processes=0) for part in parts], [3, 1], rows=8)
    ((values,),) = hr.Loader(mixed, batch_size=8)
    assert sorted(values.tolist()) == [1] * 6 + [2] * 2


def test_a_row_that_is_not_packed_is_one_document_beside_packs():
    plain = hr.from_numpy(input_ids=np.ones((2, 4), np.int64))
    zeros = np.zeros((2, 4), np.int64)
    packed = hr.from_numpy(input_ids=zeros, position_ids=zeros, segment_ids=zeros)
    batch = next(endless(hr.Loader(hr.mix([plain, packed]), batch_size=4)))
    assert batch["position_ids"][batch.sources == 0].tolist() == [[0, 1, 2, 3]] * 2
    assert batch["segment_ids"].tolist() == batch["input_ids"].tolist()


def test_padded_rows_are_refused_beside_packs():
    documents = hr.from_arrow(pa.table({"input_ids": [[5], [6, 7]]}))
    with pytest.raises(hr.ArgumentError, match="padding would count as tokens"):
        hr.mix([documents.pack("input_ids", 4), documents.pad("input_ids", 4)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: hr.mix({}), "at least one dataset"),
        (lambda a: hr.mix({"a": a, "b": a}, {"a": 1}), "the weights lack 'b'"),
        (lambda a: hr.mix({"a": a}, {"a": 1, "c": 1}), "name 'c', which is no source"),
        (lambda a: hr.mix([a, a], [1]), "one number for each of the 2"),
        (lambda a: hr.mix([a, a], [1, -1]), "from 0 up, not -1"),
        (lambda a: hr.mix([a, a], [0, 0]), "above 0"),
        (lambda a: hr.mix([a], [(5, [1])]), "must start at 0"),
        (lambda a: hr.mix([a, a.limit(0)], [1, 1]), "source 1 has no rows"),
        (lambda a: hr.mix([a], rows=0), "from 1 to"),
        (lambda a: hr.mix({"a": a, "b": a.rename({"x": "y"})}), "dataset 'b' has 'y'"),
        (lambda a: hr.mix([hr.mix([a]), a]), "is a mix itself"),
        (lambda a: hr.concat([hr.mix([a]), a]), r"concat\(\) cannot follow mix"),
        (lambda a: hr.mix([a]).filter([("x", ">", 1)]), r"filter\(\) cannot follow mix"),
        (lambda a: hr.mix([a]).split(2), r"split\(\) cannot follow mix"),
        (lambda a: hr.mix([a]).repeat(2), "cannot follow mix"),
        (lambda a: hr.Loader(hr.mix([a]), batch_size=2, group_by_length="x"), "its share"),
    ],
)
def test_what_cannot_be_mixed_is_refused(call, message):
    with pytest.raises(hr.ArgumentError, match=message):
        call(numbers(5))
