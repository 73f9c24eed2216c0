"""Verbs that run on a Parquet dictionary's entries give what they give on the rows of its twin."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash

import headrace as hr
from numbered_rows import advised_memory
from passes import read_all
from told import warnings_of

ROWS = 20_000
ROW = np.arange(ROWS)
WORDS = [f"é{'x' * (n % 11)}{n}" for n in range(2500)]
"""More entries than are transformed at a time."""

PAGES = {"row_group_size": 12_000, "data_page_size": 2000, "write_batch_size": 250}
ORDERS = [
    {"shuffle": "none", "threads": 1},
    {"shuffle": "window", "lanes": 3, "window_rows": 700, "threads": 3},
    {"shuffle": "global"},
]


def write_twins(folder, columns, **options):
    """The table with dictionaries and without, under one file name because messages hold it."""
    twins = []
    for dictionary in (True, False):
        path = folder / str(dictionary) / "table.parquet"
        path.parent.mkdir()
        pq.write_table(pa.table(columns), path, use_dictionary=dictionary, **PAGES | options)
        twins.append(hr.read_parquet(path))
    return twins


def outcome(dataset, **options):
    """All that a user sees of one pass: batches, an error, skipped rows and their reasons."""

    def without_folder(text):
        return text.replace("/True/", "/").replace("/False/", "/")

    def read():
        with hr.Loader(dataset, batch_size=3000, epochs=1, max_errors=ROWS, **options) as loader:
            try:
                for batch in loader:
                    seen["batches"].append({"ids": batch.ids, **batch})
            except hr.DataError as error:
                seen["error"] = without_folder(str(error))
            seen["skipped"] = sorted(loader.stats()["skipped_ids"])

    seen = {"batches": [], "error": ""}
    seen["warnings"] = sorted(map(without_folder, warnings_of(read)[1]))
    return seen


def same_outcome(twins, verbs, **options):
    found, expected = (outcome(verbs(dataset), **options) for dataset in twins)
    for batch, plain in zip(found.pop("batches"), expected.pop("batches"), strict=True):
        assert list(batch) == list(plain)
        for name, values in batch.items():
            if isinstance(values, list):
                assert values == plain[name], name
            else:
                np.testing.assert_array_equal(values, plain[name], name, strict=True)
    assert found == expected
    return found


def make_columns(late_words=False):
    """With `late_words`, each row group's values stop repeating after 5,100 rows."""
    random = np.random.default_rng(0)
    picks = random.integers(0, 300 if late_words else len(WORDS), ROWS)
    picks = np.where(late_words & (ROW % 12_000 > 5100), ROW, picks)
    null = random.random(ROWS) < 0.1
    return {
        "id": ROW,
        "word": pa.array([f"é{'x' * (n % 11)}{n}" for n in picks], mask=null),
        "code": pa.array([b"\xff%05d" % n for n in picks], pa.binary(6), mask=null[::-1]),
        "count": pa.array(picks - 100, mask=np.roll(null, 1)),
        "small": pa.array((picks % 200).astype("uint8")),
        "price": pa.array(picks / 7, mask=np.roll(null, 2)),
        "user": pa.StructArray.from_arrays(
            [pa.array(picks % 50, mask=np.roll(null, 3))], ["age"], mask=pa.array(null)
        ),
    }


@pytest.fixture(scope="module", params=["whole", "overflowing"])
def columns_and_twins(request, tmp_path_factory):
    overflows = request.param == "overflowing"
    columns = make_columns(late_words=overflows)
    limit = {"dictionary_pagesize_limit": 8000} if overflows else {}
    return columns, write_twins(tmp_path_factory.mktemp("twins"), columns, **limit)


@pytest.fixture
def twins(columns_and_twins):
    return columns_and_twins[1]


def filled(dataset):
    values = {"word": "", "code": b"", "count": -1, "price": 0.5, "user.age": 99}
    return dataset.fill_null(values)


def hashed(dataset):
    return filled(dataset).hash(["word", "code", "count", "small", "user.age"], 1009)


def used_twice(dataset):
    dataset = filled(dataset).stack("x", ["count", "small", "count"], "float32")
    return dataset.hash("word", 77).stack("y", ["word", "word"])


def also_kept(dataset):
    dataset = filled(dataset).stack("x", ["count"], "float32").stack("y", ["small"], "int32")
    return dataset.select(["x", "count", "y", "small"])


VERBS = {
    "fill_null": filled,
    "hash": hashed,
    "lookup": lambda d: filled(d).lookup("word").lookup("count").lookup("small", [7], unknown=-1),
    "cast": lambda d: filled(d).cast({"count": "int16", "small": "bool", "price": "float16"}),
    "cast before fill_null": lambda d: (
        d.select(["count", "price"]).cast("count", "float32").fill_null(["count", "price"], np.nan)
    ),
    "long chain": lambda d: (
        hashed(d).lookup("word", range(0, 1009, 2), unknown=-1).hash("word", 99).cast("word", "u1")
    ),
    "stacked": lambda d: hashed(d).stack("c", ["word", "code", "count"]),
    "used twice": used_twice,
    "also kept": also_kept,
}
VIEWS = {
    "split": lambda d: d.split([0.7, 0.3], seed=1)[1],
    "split in order": lambda d: d.split([7001, ROWS - 7001], shuffle=False)[1],
    "filter": lambda d: d.filter([("id", "not in", range(0, ROWS, 3))]),
    "sparse filter": lambda d: d.filter([("id", "in", [3, 5000, 9000, 11_999, 12_000, 19_000])]),
    "limit": lambda d: d.limit(13_001),
    "concat": lambda d: hr.concat([d.limit(6000), d.split(2, seed=2)[0], d]),
}


@pytest.mark.parametrize("verbs", VERBS)
def test_verbs_give_the_batches_of_the_plain_file(twins, verbs):
    for order in ORDERS:
        assert same_outcome(twins, VERBS[verbs], **order)["error"] == ""


@pytest.mark.parametrize("view", VIEWS)
def test_verbs_give_them_before_and_after_a_choice_of_rows(twins, view):
    choose = VIEWS[view]
    for verbs in (lambda d: hashed(choose(d)), lambda d: choose(hashed(d))):
        for order in ORDERS[:2]:
            assert same_outcome(twins, verbs, **order)["error"] == ""


def test_the_batches_are_also_those_of_the_definition(columns_and_twins):
    columns, (dataset, _) = columns_and_twins
    found = read_all(filled(dataset).hash("word", 1009).cast("price", "float32"), 3000)
    words = columns["word"].fill_null("").to_pylist()
    assert found["word"].tolist() == [xxhash.xxh3_64_intdigest(it.encode()) % 1009 for it in words]
    assert np.array_equal(found["count"], columns["count"].fill_null(-1))
    assert np.array_equal(found["price"], columns["price"].fill_null(0.5).to_numpy().astype("f4"))


def test_two_chains_on_one_file_do_not_share_their_results(twins):
    def both(dataset):
        words = dataset.select("word")
        parts = [(fill, buckets) for fill in ("", "?") for buckets in (7, 1009)]
        return hr.concat([words.fill_null("word", a).hash("word", b) for a, b in parts])

    assert same_outcome(twins, both, shuffle="none", lanes=4)["error"] == ""


BAD = [4000, 4001, 11_999, 17_000]
GOOD_WORDS = [f"w{n}".encode() for n in range(40)]
FLAWS = {
    "unfilled null": (lambda d: d.select("null").hash("null", 9), "'null' is null"),
    "null through a cast": (lambda d: d.select("gap").cast("gap", "float32"), "'gap' is null"),
    "unknown word": (
        lambda d: d.select("word").lookup("word", [it.decode() for it in GOOD_WORDS]),
        "'word' holds 'rare'",
    ),
    "unknown number": (lambda d: d.select("big").lookup("big", range(40)), "'big' holds 300"),
    "overflow": (lambda d: d.select("big").fill_null("big", 0).cast("big", "uint8"), "300"),
    "overflowing filler": (
        lambda d: d.select("gap").fill_null("gap", 999).cast("gap", "i1"),
        "999",
    ),
    "not UTF-8": (lambda d: d.select("text").fill_null("text", "").hash("text", 9), "UTF-8"),
    "not UTF-8 and kept": (lambda d: d.select("text"), "UTF-8"),
}
REFUSED = ["unknown word", "unknown number", "overflow", "overflowing filler"]


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    """Each column but `id` has its flaw in the rows `BAD`."""
    bad = np.isin(ROW, BAD)

    def texts(flaw):
        cells = [flaw if bad[row] else GOOD_WORDS[row % 40] for row in ROW]
        return pa.array(cells, pa.binary()).view(pa.string())

    columns = {
        "id": ROW,
        "null": texts(None),
        "gap": pa.array(ROW % 40, mask=bad),
        "word": texts(b"rare"),
        "big": np.where(bad, 300, ROW % 40),
        "text": texts(b"caf\xe9"),
    }
    return write_twins(tmp_path_factory.mktemp("flawed"), columns)


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flawed_entry_is_the_error_of_its_first_row(flawed, flaw):
    verbs, reason = FLAWS[flaw]
    error = same_outcome(flawed, verbs, threads=1)["error"]
    assert reason in error
    assert f"row {BAD[0]} of" in error


@pytest.mark.parametrize("flaw", REFUSED)
def test_skipping_does_not_hide_an_entry_that_a_verb_refuses(flawed, flaw):
    verbs, reason = FLAWS[flaw]
    seen = same_outcome(flawed, verbs, on_error="skip", threads=1)
    assert reason in seen["error"]
    assert seen["skipped"] == []


@pytest.mark.parametrize("flaw", [flaw for flaw in FLAWS if flaw not in REFUSED])
def test_a_flawed_entrys_rows_are_skipped_with_their_reasons(flawed, flaw):
    verbs, reason = FLAWS[flaw]
    for order in ORDERS:
        seen = same_outcome(flawed, verbs, on_error="skip", **order)
        assert (seen["error"], seen["skipped"]) == ("", BAD)
        assert [reason in text for text in seen["warnings"]] == [True] * len(BAD)


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize(
    "choose",
    [lambda d: d.filter([("id", "not in", BAD)]), lambda d: d.limit(BAD[0])],
    ids=["filter", "limit"],
)
def test_a_flawed_entry_that_no_chosen_row_holds_raises_nothing(flawed, flaw, choose):
    for order in ORDERS:
        seen = same_outcome(flawed, lambda d: FLAWS[flaw][0](choose(d)), **order)
        assert seen == {"error": "", "skipped": [], "warnings": []}


def test_the_least_budget_needs_no_room_for_the_entries_results(tmp_path):
    """A hash for each entry is kept if there is room, where the column alone keeps nothing."""
    ids = np.tile(np.arange(100_000), 3)
    pq.write_table(pa.table({"id": ids}), tmp_path / "t.parquet", compression="none")
    rows = hr.read_parquet(tmp_path / "t.parquet")
    plain, hashed = (advised_memory(it, batch_size=100) for it in (rows, rows.hash("id", 99)))
    assert plain == hashed
