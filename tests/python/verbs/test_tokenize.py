"""`tokenize` on texts: each kind of tokenizer, the other columns, and bad input."""

import gzip
import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer

import headrace as hr
from passes import by_id, read_all, rows_of, steps
from tiny_tokenizers import of_transformers, texts, tokenizer_json, write_lines

TEXTS = texts(3000)


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    rows = [{"n": n, "text": text, "tag": f"t{n}"} for n, text in enumerate(TEXTS)]
    return write_lines(tmp_path_factory.mktemp("lines") / "a.jsonl", rows)


@pytest.fixture
def articles(lines):
    return hr.read_json(lines)


@pytest.fixture
def backend():
    return Tokenizer.from_str(tokenizer_json())


def ids_of(dataset):
    return read_all(dataset.select("input_ids"), 500)["input_ids"]


def bytes_of(batch):
    return [list(text.encode()) for text in batch]


def given_as(kind, folder):
    """The same tokenizer in each form. Its file asks for truncation and padding."""
    backend = Tokenizer.from_str(tokenizer_json())
    backend.enable_truncation(5)
    backend.enable_padding(length=7, pad_id=2)
    backend.save(str(folder / "tokenizer.json"))
    if kind == "folder":
        of_transformers().save_pretrained(folder / "model")
        return folder / "model"
    if kind.startswith("gigatoken"):
        fast = pytest.importorskip("gigatoken").Tokenizer(folder / "tokenizer.json")
        return fast if kind == "gigatoken" else fast.as_hf()
    if kind == "fastokens":
        return pytest.importorskip("fastokens").Tokenizer.from_json_str(tokenizer_json())
    return {"file": str(folder / "tokenizer.json"), "tokenizers": backend}[kind]


@pytest.mark.parametrize(
    "kind", ["file", "folder", "tokenizers", "gigatoken", "gigatoken as hf", "fastokens"]
)
def test_ids_are_those_of_transformers_whatever_the_tokenizer_has_stored(articles, tmp_path, kind):
    given, reference = given_as(kind, tmp_path), of_transformers()
    few = articles.limit(200)
    for options in ({}, {"add_special_tokens": False}, {"max_length": 9}):
        expected = reference(TEXTS[:200], truncation="max_length" in options, **options)
        dataset = few.tokenize("text", given, processes=0 if options else None, **options)
        assert ids_of(dataset) == expected["input_ids"]


def test_gigatoken_gives_the_same_ids_in_processes_of_its_own(articles, tmp_path):
    dataset = articles.tokenize("text", given_as("gigatoken", tmp_path), processes=1)
    assert ids_of(dataset) == of_transformers()(TEXTS)["input_ids"]


def test_the_settings_of_a_transformers_tokenizer_hold():
    sample = ["a <|open|> heron waits by the millrace"]
    dataset = hr.from_arrow(pa.table({"text": sample}))
    tokenizer = of_transformers()
    first = ids_of(dataset.tokenize("text", tokenizer, max_length=20))
    tokenizer.split_special_tokens, tokenizer.truncation_side = True, "left"
    for length in (20, 5):
        found = ids_of(dataset.tokenize("text", tokenizer, max_length=length))
        assert first != found == tokenizer(sample, truncation=True, max_length=length)["input_ids"]


def test_a_tokenizer_written_in_python_is_called_itself(articles):
    from transformers import ByT5Tokenizer

    tokenizer = ByT5Tokenizer()
    found = ids_of(articles.limit(50).tokenize("text", tokenizer, processes=0))
    assert found == tokenizer(TEXTS[:50])["input_ids"]


def test_tiktoken_takes_the_name_of_a_special_token_as_text():
    ranks = {bytes([i]): i for i in range(256)} | {b"th": 256, b"the": 70_000}
    encoding = pytest.importorskip("tiktoken").Encoding(
        "tiny", pat_str=r"\S+|\s", mergeable_ranks=ranks, special_tokens={"<end>": 70_001}
    )
    sample = [*TEXTS[:50], "the <end>"]
    dataset = hr.from_arrow(pa.table({"text": sample})).tokenize("text", encoding)
    assert ids_of(dataset) == encoding.encode_ordinary_batch(sample)


@pytest.mark.parametrize("form", ["lists", "arrays", "dict", "padded dict", "padded encodings"])
def test_a_function_may_give_its_ids_in_any_form_and_padding_is_left_out(articles, backend, form):
    tokenizer = of_transformers()
    backend.enable_padding(pad_id=2)
    function = {
        "lists": lambda batch: tokenizer(batch)["input_ids"],
        "arrays": lambda batch: [np.array(ids, np.int16) for ids in tokenizer(batch)["input_ids"]],
        "dict": lambda batch: tokenizer(batch, return_attention_mask=False),
        "padded dict": lambda batch: tokenizer(batch, padding=True, return_tensors="pt"),
        "padded encodings": backend.encode_batch,
    }[form]
    found = ids_of(articles.limit(50).tokenize("text", function, processes=0))
    assert found == tokenizer(TEXTS[:50])["input_ids"]


def test_ids_of_any_size_are_kept():
    rows = [[0, 65_535], [], [65_536], [2**32 - 1, 1, 2], [7]]
    dataset = hr.from_arrow(pa.table({"text": list(map(json.dumps, rows))}))
    found = dataset.tokenize("text", lambda batch: list(map(json.loads, batch)), processes=0)
    assert ids_of(found) == rows


def test_other_columns_rows_and_ids_stay_in_every_shuffle(articles, shuffle):
    dataset = articles.tokenize("text", bytes_of, processes=0)
    assert [f"{name} {field}" for name, field in dataset.schema.items()] == [
        "n int64",
        "input_ids list<int64>",
        "tag string",
    ]
    expected = {
        n: {"n": n, "input_ids": list(text.encode()), "tag": f"t{n}"}
        for n, text in enumerate(TEXTS)
    }
    assert by_id(dataset, 300, shuffle=shuffle) == expected
    assert dataset[17]["input_ids"].tolist() == expected[17]["input_ids"]
    alone = dataset.select("input_ids")
    with hr.Loader(alone, batch_size=300, shuffle=shuffle) as loader:
        assert steps(loader) == steps(hr.Loader(dataset, batch_size=300, shuffle=shuffle))
        assert loader.stats()["strategy"] == "direct"


def test_it_stands_on_other_verbs_and_under_them(articles):
    shouted = articles.limit(400).map(
        lambda row: row | {"text": row["text"].upper()}, processes=0, version="1"
    )
    first = shouted.cache().filter([("n", ">=", 100)]).tokenize("text", bytes_of, processes=0)
    second = articles.limit(5).tokenize("text", bytes_of, processes=0)
    both = hr.concat([first, second]).tokenize("tag", bytes_of, into="tag_ids", processes=0)
    expected = [(n, TEXTS[n].upper()) for n in range(100, 400)] + list(enumerate(TEXTS[:5]))
    assert rows_of(both.filter([("n", "!=", 101)]).cache(), 50, shuffle=True) == [
        {"n": n, "input_ids": list(text.encode()), "tag_ids": list(f"t{n}".encode())}
        for n, text in expected
        if n != 101
    ]


@pytest.mark.parametrize("kind", ["gzip", "parquet", "many files"])
def test_blocks_of_any_size_give_all_rows(lines, tmp_path, kind):
    if kind == "gzip":
        (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(lines.read_bytes() * 8))
        dataset = hr.read_json(tmp_path / "a.jsonl.gz")
    elif kind == "parquet":
        pq.write_table(pa.table({"text": TEXTS * 8}), tmp_path / "a.parquet")
        dataset = hr.read_parquet(tmp_path / "a.parquet")
    else:
        for part in range(80):
            rows = (TEXTS * 8)[300 * part : 300 * (part + 1)]
            write_lines(tmp_path / f"{part:02}.jsonl", [{"text": text} for text in rows])
        dataset = hr.read_json(tmp_path)
    assert ids_of(dataset.tokenize("text", bytes_of, processes=0)) == bytes_of(TEXTS) * 8


def drawn_number(_row):
    number = np.random.randint(1000)
    return {"text": str(number), "number": number}


def as_numbers(texts):
    return [[int(text)] for text in texts]


@pytest.mark.filterwarnings("error")
def test_only_a_map_whose_columns_would_part_from_the_ids_is_warned_of():
    rows = hr.from_numpy(n=np.arange(50))
    drawn = rows.map(drawn_number, processes=0)
    with pytest.warns(UserWarning, match="column 'number' is computed again.*cache.. before"):
        drawn.tokenize("text", as_numbers, processes=0)
    drawn.select(["text"]).tokenize("text", as_numbers, processes=0)
    fixed = rows.map(lambda row: {**row, "text": str(row["n"])}, processes=0)
    assert fixed.tokenize("text", as_numbers, processes=0)[7]["input_ids"].tolist() == [7]


def test_a_cached_map_gives_the_draws_that_were_tokenized_under_any_seed():
    with pytest.warns(UserWarning, match="freezes"):
        cached = hr.from_numpy(n=np.arange(50)).map(drawn_number, processes=0).cache()
    dataset = cached.tokenize("text", as_numbers, processes=0)
    [batch] = hr.Loader(dataset, batch_size=50, shuffle=True, seed=3)
    assert batch["input_ids"].values.tolist() == batch["number"].tolist()


@pytest.mark.parametrize("first", ["mix", "balance"])
def test_it_can_follow_a_mix(tmp_path, first, shuffle):
    lines = [{"text": str(n), "kind": n % 3} for n in range(60)]
    rows = hr.read_json(write_lines(tmp_path / "a.jsonl", lines))
    mixed = (
        hr.mix([rows, rows.limit(9)], weights=[1, 1]) if first == "mix" else rows.balance("kind")
    )
    dataset = mixed.tokenize("text", as_numbers, processes=0)
    [batch] = hr.Loader(dataset, batch_size=len(dataset), shuffle=shuffle)
    assert batch["input_ids"].values.tolist() == batch.ids.tolist()


def test_the_ready_made_classes_of_tokenizers_are_taken():
    from tokenizers import ByteLevelBPETokenizer

    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(["the heron waits"], show_progress=False)
    rows = hr.from_arrow(pa.table({"text": ["the heron"]})).tokenize("text", tokenizer, processes=0)
    assert rows[0]["input_ids"].tolist() == tokenizer.encode("the heron").ids


def test_a_dataset_without_rows_has_no_tokens(articles, backend):
    empty = pickle.loads(pickle.dumps(articles.limit(0).tokenize("text", backend)))
    assert (len(empty), list(empty.schema)) == (0, ["n", "input_ids", "tag"])


def test_a_cursor_holds_for_equal_ids_and_for_no_others(articles, backend):
    def loader(tokenizer, **options):
        dataset = articles.limit(40).tokenize("text", tokenizer, processes=0, **options)
        return hr.Loader(dataset, batch_size=8, shuffle=True)

    first, second = loader(backend), loader(backend.encode_batch)
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert len(steps(second)) == 4
    with pytest.raises(hr.CursorError):
        loader(backend, max_length=5).load_state_dict(first.state_dict())


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_a_null_names_its_row_and_can_be_filled(tmp_path, backend, kind):
    rows = [{"text": "a", "n": 0}, {"text": "b", "n": 1}, {"text": None, "n": 2}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    write_lines(tmp_path / "a.jsonl", rows)
    dataset = (
        hr.read_json(tmp_path / "a.jsonl")
        if kind == "json"
        else hr.read_parquet(tmp_path / "a.parquet")
    )
    with pytest.raises(hr.DataError, match=r"(line 3|row 2) of .*'text' is null.*fill_null"):
        dataset.tokenize("text", backend, processes=0)
    assert ids_of(dataset.fill_null("text", "").tokenize("text", backend, processes=0))[2] == [0, 1]


def test_an_error_of_the_tokenizer_names_its_row(articles):
    def picky(batch):
        if TEXTS[1234] in batch:
            raise KeyError("no such word")
        return bytes_of(batch)

    with pytest.raises(hr.DataError, match=r"tokenizer failed on line 1235 of .*a.jsonl.*no such"):
        articles.tokenize("text", picky)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: [[1]] * 7, "gave 7 results for 1 texts"),
        (lambda batch: [5] * len(batch), "a list of whole numbers for each text"),
        (lambda batch: [[0.5]] * len(batch), "a list of whole numbers for each text"),
        (lambda batch: [[-1]] * len(batch), "ids must be from 0"),
    ],
)
def test_a_function_that_gives_no_ids_is_told_so(articles, function, message):
    with pytest.raises(hr.DataError, match=message):
        articles.tokenize("text", function, processes=0)


def test_wrong_arguments_are_refused(articles, backend, tmp_path):
    for arguments, options, message in [
        (("n", backend), {}, "texts, or of chats.*'n' is int64"),
        (("txt", backend), {}, "txt"),
        (("text", 5), {}, "a tokenizer is a Hugging Face name"),
        (("text", tmp_path), {}, "cannot load the tokenizer"),
        (("text", backend), {"into": "tag"}, "column 'tag', and there is one already"),
        (("text", backend), {"max_length": 2}, "leaves no room beside 2 special tokens"),
        (("text", backend), {"chat_template": "x"}, "holds texts"),
        (("text", bytes_of), {"add_special_tokens": False}, "not for a function"),
    ]:
        with pytest.raises(hr.ArgumentError, match=message):
            articles.tokenize(*arguments, **options)
    with pytest.raises(hr.NotFoundError, match="no tokenizer file"):
        articles.tokenize("text", tmp_path / "tokenizer.json")
