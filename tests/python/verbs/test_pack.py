"""`pack`: both methods against their definitions, from every kind of origin."""

import json
import pickle
import random
import zlib
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from passes import join, read_all, rows_of
from tiny_tokenizers import of_transformers, texts, write_lines
from token_files import random_documents, write_megatron

# A loader of packs also sees the models that other tests have left in the process.
pytestmark = pytest.mark.filterwarnings("error", "ignore:this headrace Loader gives packed rows")

METHODS = [{"method": "join"}, {"method": "best_fit", "too_long": "split"}]


def lists(**columns):
    return hr.from_arrow(pa.table(columns))


def plain(dataset):
    return {name: values.tolist() for name, values in dataset[:].items()}


def segments_in(rows, column="input_ids"):
    """Each row's segments. It also checks their positions and the padding."""
    found = []
    for row in rows:
        sizes = Counter(row["segment_ids"])
        padding = [0] * sizes.pop(0, 0)
        numbers = range(1, len(sizes) + 1)
        assert row["segment_ids"] == [i for i in numbers for _ in range(sizes[i])] + padding
        assert row["position_ids"] == [at for i in numbers for at in range(sizes[i])] + padding
        *parts, rest = np.split(row[column], np.cumsum([sizes[i] for i in numbers]))
        assert rest.tolist() == padding
        found.append([part.tolist() for part in parts])
    return found


def joined(documents, length):
    rows, room = [], 0
    for document in documents:
        rest = document
        while rest:
            if room == 0:
                rows.append([])
                room = length
            rows[-1].append(rest[:room])
            rest, room = rest[room:], room - len(rows[-1][-1])
    return rows


def best_fit_loads(sizes, length):
    loads = []
    for size in sorted(sizes, reverse=True):
        fitting = [load for load in loads if load + size <= length]
        if fitting:
            loads.remove(max(fitting))
        loads.append(max(fitting, default=0) + size)
    return sorted(loads)


def pieces(documents, length):
    return [it[at : at + length] for it in documents for at in range(0, len(it), length)]


@pytest.fixture(params=["megatron", "parquet", "arrow", "json", "cached", "mapped", "views"])
def origin(request, tmp_path):
    """Opens documents as a source of each kind that `pack` reads in a way of its own."""

    def open_documents(documents):
        table = pa.table({"input_ids": pa.array(documents, pa.list_(pa.int32()))})
        pq.write_table(table, tmp_path / "a.parquet", row_group_size=len(documents) // 3)
        parquet = hr.read_parquet(tmp_path / "a.parquet")
        if request.param == "megatron":
            return hr.read_tokens(write_megatron(tmp_path / "a", documents))
        if request.param == "arrow":
            with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
                writer.write_table(table, max_chunksize=70)
            return hr.read_arrow(tmp_path / "a.arrow")
        if request.param == "json":
            (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, table.to_pylist())))
            return hr.read_json(tmp_path / "a.jsonl")
        if request.param == "views":
            first = hr.read_tokens(write_megatron(tmp_path / "a", documents[:90]))
            second = hr.read_tokens(write_megatron(tmp_path / "b", documents, "int32"))
            return hr.concat([first, second.split([90, len(documents) - 90], shuffle=False)[1]])
        if request.param == "mapped":
            return parquet.map(dict, processes=0)
        return parquet.cache() if request.param == "cached" else parquet

    return open_documents


def test_join_puts_documents_end_to_end(origin):
    documents = [[], *random_documents(200, 80, shortest=0), []]
    for separator in ([], [1]):
        packs = origin(documents).pack("input_ids", 32, separator=(separator or [None])[0])
        expected = joined([document + separator for document in documents], 32)
        for shuffle in ("window", "global"):
            assert segments_in(rows_of(packs, shuffle=shuffle)) == expected
        assert packs[-1]["input_ids"].tolist()[: len(expected[-1][0])] == expected[-1][0]


def test_best_fit_is_best_fit_decreasing(origin):
    documents = [[], *random_documents(200, 80, shortest=0), list(range(2, 65))]
    packs = origin(documents).pack("input_ids", 32, "best_fit", separator=1, too_long="split")
    expected = pieces([[*document, 1] for document in documents], 32)
    rows = segments_in(rows_of(packs, shuffle="window"))
    assert sorted(piece for row in rows for piece in row) == sorted(expected)
    assert sorted(sum(map(len, row)) for row in rows) == best_fit_loads(map(len, expected), 32)
    assert segments_in(rows_of(packs, shuffle="global")) == rows
    assert packs[9:20]["input_ids"].tolist() == read_all(packs)["input_ids"][9:20].tolist()


@pytest.mark.parametrize("options", METHODS)
def test_a_scan_across_groups_gives_what_random_access_gives(tmp_path, options, shuffle):
    documents = random_documents(10_000, 20, shortest=0)
    pq.write_table(pa.table({"input_ids": documents}), tmp_path / "a.parquet", row_group_size=4500)
    scanned = hr.read_parquet(tmp_path / "a.parquet").pack("input_ids", 16, **options)
    taken = hr.read_tokens(write_megatron(tmp_path / "a", documents))
    expected = taken.pack("input_ids", 16, **options)[:]
    batches = list(hr.Loader(scanned, batch_size=500, shuffle=shuffle))
    order = np.concatenate([batch.ids for batch in batches])
    assert sorted(order) == list(range(len(scanned)))
    for name, values in join(batches).items():
        assert (values == expected[name][order]).all()
    tokens = expected["input_ids"][expected["segment_ids"] > 0]
    assert sorted(tokens.tolist()) == sorted(token for it in documents for token in it)


def test_best_fit_wastes_little_of_long_rows_on_short_documents(tmp_path):
    documents = hr.read_tokens(write_megatron(tmp_path / "a", random_documents(60_000, 20)))
    counts = documents.pack("input_ids", 8192, "best_fit").packing
    assert counts.padding < 8192


def test_packs_are_not_sorted_by_the_length_of_their_documents():
    packs = lists(x=random_documents(3000, 60)).pack("x", 64, "best_fit")[:]
    longest = packs["position_ids"].max(axis=1)
    assert abs(np.corrcoef(longest, np.arange(len(longest)))[0, 1]) < 0.1


def test_the_counts_say_what_was_padded_split_and_cut():
    documents = lists(x=[[2] * 9, [3] * 3, [], [4] * 2])
    assert documents.packing is None
    for options, counts in [
        ({}, (4, 14, 2, 0, 4, 1, 0)),
        ({"separator": 1}, (5, 18, 2, 0, 4, 3, 0)),
        ({"method": "best_fit", "too_long": "split"}, (4, 14, 2, 0, 4, 1, 0)),
        ({"method": "best_fit", "too_long": "truncate"}, (3, 9, 3, 5, 4, 0, 1)),
    ]:
        later = documents.pack("x", 4, **options).cast("x", "int32").limit(1).cache()
        assert later.packing == pickle.loads(pickle.dumps(later)).packing == hr.TokenCounts(*counts)


def test_a_long_document_is_an_error_unless_it_may_be_cut():
    documents = lists(x=[[2, 3], [4, 5, 6, 7], [8, 9, 10, 11, 12]])
    with pytest.raises(hr.DataError, match="2 of 3 documents .* row 1 of .* 5 tokens.*length of 6"):
        documents.pack("x", 4, "best_fit", separator=1)
    cut = documents.pack("x", 4, "best_fit", separator=1, too_long="truncate")
    assert plain(cut)["x"] == [[2, 3, 1, 0], [4, 5, 6, 7], [8, 9, 10, 11]]


def test_each_column_gets_padding_and_separators_that_suit_it():
    chats = lists(
        weight=pa.array([[0.5, 0.25], [1, 1, 0]], pa.list_(pa.float32())),
        labels=pa.array([[2, 3], [4, 5, -100]], pa.list_(pa.int16())),
        input_ids=[[2, 3], [4, 5, 6]],
        name=["a", "b"],
    )
    packs = chats.pack(["labels", "input_ids"], 9, separator=1, pad=7)
    assert plain(packs) == {
        "labels": [[-100, 3, 1, -100, 5, -100, -100, -100, -100]],
        "input_ids": [[2, 3, 1, 4, 5, 6, 1, 7, 7]],
        "position_ids": [[0, 1, 2, 0, 1, 2, 3, 0, 0]],
        "segment_ids": [[1, 1, 1, 2, 2, 2, 2, 0, 0]],
    }
    assert {field.dtype for field in packs.schema.values()} == {"int64"}
    assert plain(packs.select("segment_ids")) == {"segment_ids": plain(packs)["segment_ids"]}
    columns = ["weight", "labels", "input_ids"]
    assert plain(chats.pack(columns, 6, pad=7))["weight"] == [[0.5, 0.25, 1, 1, 0, 0]]
    with pytest.raises(hr.ArgumentError, match="column 'weight' needs a value"):
        chats.pack(columns, 8, separator=1)
    packs = chats.pack(columns, 8, separator={"input_ids": 1, "weight": 0.75}, pad={"weight": -1})
    assert packs.schema["weight"] == hr.Field("float32", (8,))
    assert plain(packs)["weight"] == [[0.5, 0.25, 0.75, 1, 1, 0, 0.75, -1]]
    assert plain(packs)["labels"] == [[-100, 3, 1, -100, 5, -100, -100, -100]]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("text", {}, "column 'text' is string; tokenize it first"),
        ([], {}, "at least one column"),
        (["x", "x"], {}, "names 'x' twice"),
        (["x", "position_ids"], {}, "makes column 'position_ids' itself"),
        ("x", {"length": 0}, "a length from 1"),
        ("x", {"method": "bfd"}, "method must be one of 'join', 'best_fit'"),
        ("x", {"too_long": "truncate"}, "too_long is for method='best_fit'"),
        ("x", {"pad": {"y": 1}}, "column 'y', which is not packed"),
        ("x", {"pad": {"x": 0.5}}, "cannot hold 0.5"),
        ("x", {"pad": None}, "pad must be a whole number, not None"),
        ("x", {"separator": "</s>"}, "separator must be a whole number"),
    ],
)
def test_wrong_arguments_are_named(columns, options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        lists(x=[[2]], position_ids=[[0]], text=["a"]).pack(columns, **{"length": 4, **options})


def test_bad_documents_are_named(tmp_path):
    table = pa.table({"x": [[2], [3, 4]], "y": [[2], [3]]})
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table)
    for uneven in (hr.from_arrow(table), hr.read_arrow(tmp_path)):
        with pytest.raises(hr.DataError, match="'x' has 2 items and column 'y' has 1 in row 1"):
            uneven.pack(["x", "y"], 4)
    documents = lists(x=[[2], None, [3]])
    with pytest.raises(hr.DataError, match="cannot pack: column 'x' is null in row 1"):
        documents.pack("x", 4)
    kept = documents.filter(lambda row: row["x"] is not None, processes=0, on_error="skip")
    assert plain(kept.pack("x", 4))["x"] == [[2, 3, 0, 0]]


@pytest.mark.parametrize(
    "kind", [pa.large_list(pa.uint8()), pa.list_(pa.bool_()), pa.list_(pa.decimal128(10, 0))]
)
def test_arrow_lists_of_any_type_are_packed_and_their_nulls_refused(tmp_path, kind):
    def saved(name, documents):
        table = pa.table({"x": pa.array(documents, pa.list_(pa.int32())).cast(kind)})
        with pa.ipc.new_stream(tmp_path / name, table.schema) as writer:
            writer.write_table(table)
        return hr.read_arrow(tmp_path / name)

    assert plain(saved("a", [[1, 0], [], [1]]).pack("x", 4))["x"] == [[1, 0, 1, 0]]
    for name, documents in [("b", [[1], None]), ("c", [[1], [0, None]])]:
        with pytest.raises(hr.DataError, match="column 'x' is null in row 1"):
            saved(name, documents).pack("x", 4)


def test_likely_mistakes_are_warned_of():
    documents = [[*document, 1] for document in random_documents(20, 9)]
    with pytest.warns(UserWarning, match="end with the token 1 already"):
        lists(x=documents).pack("x", 16, separator=1)
    with pytest.warns(UserWarning, match="pack leaves out column 'labels'"):
        lists(input_ids=documents, labels=documents).pack("input_ids", 16)


@pytest.mark.parametrize("options", METHODS)
def test_no_tokens_give_no_packs(options):
    documents = lists(x=pa.array([[], []], pa.list_(pa.int64())))
    assert len(documents.pack("x", 4, **options)) == 0
    assert len(documents.limit(0).pack("x", 4, separator=1, **options)) == 0


def test_a_map_runs_once_and_its_draws_stay_as_they_were_packed():
    calls = []

    def draw(row):
        calls.append(row["n"])
        return {"x": np.full(random.randint(1, 9), row["n"] + 2), "y": np.zeros(1)}

    drawn = hr.from_numpy({"n": np.arange(100)}).map(draw, schema={"x": "list<int64>"}, processes=0)
    calls.clear()
    packs = drawn.pack("x", 8)
    rows = rows_of(packs, shuffle=True, seed=5)
    assert rows_of(packs.select("x"), seed=6) == [{"x": row["x"]} for row in rows]
    assert sorted(calls) == list(range(100))
    assert {token for row in rows for token in row["x"]} - {0} == set(range(2, 102))


def test_a_function_that_changes_its_lengths_is_an_error():
    sizes = [3]
    grown = hr.from_numpy({"n": np.arange(40)}).map(
        lambda row: {"x": np.arange(sizes[0])}, schema={"x": "list<int64>"}, processes=0
    )
    packs = grown.pack("x", 8, "best_fit")
    sizes[0] = 4
    with pytest.raises(hr.DataError, match="other lengths than when they were packed"):
        packs[0]


@pytest.mark.parametrize("options", METHODS)
def test_a_pickle_resumes_at_another_world_size(tmp_path, options):
    documents = hr.read_tokens(write_megatron(tmp_path / "a", random_documents(200, 40)))
    packs = documents.pack("input_ids", 32, **options)
    loader = hr.Loader(packs, global_batch_size=8, shuffle=True)
    steps = iter(loader)
    next(steps)
    state = loader.state_dict()
    assert loader.stats()["strategy"] == "direct"
    copy = pickle.loads(pickle.dumps(packs))
    halves = [
        hr.Loader(copy, global_batch_size=8, shuffle=True, rank=rank, world_size=2)
        for rank in range(2)
    ]
    for half in halves:
        half.load_state_dict(state)
    for whole, *parts in zip(steps, *halves, strict=True):
        assert (join(parts)["input_ids"] == whole["input_ids"]).all()
    other = documents.pack("input_ids", 32, separator=1, **options).limit(len(packs))
    with pytest.raises(hr.CursorError):
        hr.Loader(other, global_batch_size=8, shuffle=True).load_state_dict(state)


def test_arrays_are_packed_once_they_are_cast_to_lists():
    arrays = hr.from_numpy({"x": np.arange(6).reshape(2, 3)})
    with pytest.raises(hr.ArgumentError, match=r"cast it to 'int64\[\?\]' first"):
        arrays.pack("x", 6)
    packs = arrays.cast("x", "int64[?]").pack("x", 6).select("segment_ids")
    assert read_all(packs)["segment_ids"].tolist() == [[1, 1, 1, 2, 2, 2]]


@pytest.mark.parametrize("options", METHODS)
def test_text_is_tokenized_packed_and_mixed_with_token_files(tmp_path, options):
    tokenizer = of_transformers()
    lines = [{"id": number, "text": text} for number, text in enumerate(texts(60))]
    text = hr.read_json(write_lines(tmp_path / "a.jsonl", lines)).tokenize("text", tokenizer)
    documents = tokenizer([line["text"] for line in lines])["input_ids"]
    sources = {"text": text, "file": hr.read_tokens(write_megatron(tmp_path / "a", documents))}
    packs = {name: it.pack("input_ids", 64, **options) for name, it in sources.items()}
    expected = packs["file"][:]
    assert plain(packs["text"]) == plain(packs["file"])
    mixed = pickle.loads(pickle.dumps(hr.mix(packs)))
    for batch in hr.Loader(mixed, batch_size=16, shuffle=True):
        assert all((batch[name] == expected[name][batch.ids]).all() for name in expected)
    with pytest.raises(hr.ArgumentError, match="mix"):
        hr.mix(sources).pack("input_ids", 64)


@pytest.mark.parametrize(
    ("options", "checksum"), list(zip(METHODS, [3894507993, 3909820238], strict=True))
)
def test_packs_and_their_blocks_stay_what_stored_cursors_stand_for(tmp_path, options, checksum):
    documents = [[i] * (i * i % 71) for i in range(9000)]
    packs = hr.read_tokens(write_megatron(tmp_path / "a", documents)).pack(
        "input_ids", 64, **options
    )
    loader = hr.Loader(packs, batch_size=len(packs), shuffle="window")
    fingerprint = loader.state_dict()["fingerprint"].encode()
    assert zlib.crc32(fingerprint + next(iter(loader))["input_ids"].tobytes()) == checksum


def test_the_cache_keeps_packs_with_other_padding_apart():
    documents = lists(x=[[2, 3], [4]])
    for pad in (0, 9):
        packs = documents.pack("x", 4, pad=pad).cache()
        assert read_all(packs)["x"].tolist() == [[2, 3, 4, pad]]


def test_the_index_is_kept_for_later_programs_and_travels(tmp_path):
    calls = []

    def repeat(row):
        calls.append(row["n"])
        return {"x": np.arange(row["n"] % 7)}

    def pack():
        numbers = hr.read_parquet(tmp_path / "a.parquet")
        documents = numbers.map(repeat, schema={"x": "list<int64>"}, processes=0, version="1")
        calls.clear()
        return documents.pack("x", 8, "best_fit")

    pq.write_table(pa.table({"n": range(100)}), tmp_path / "a.parquet")
    assert pack().packing == pack().packing
    assert calls == []
    path = tmp_path / "b.parquet"
    pq.write_table(pa.table({"x": random_documents(100, 8)}), path)
    packs = hr.read_parquet(path).pack("x", 8, "best_fit")
    pickled = pickle.dumps(packs)
    assert plain(pickle.loads(pickled)) == plain(packs)
    assert len(pickled) - len(pickle.dumps(hr.read_parquet(path))) > 16 * len(packs)
