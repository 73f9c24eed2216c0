"""`pad` of several columns, to the longest row of a batch, and with a mask."""

import pickle

import pyarrow as pa
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

import headrace as hr

pytestmark = pytest.mark.filterwarnings("error")

IDS = [list(range(1, 1 + (7 * row) % 11)) for row in range(30)]
LABELS = [[-item for item in row[:3]] for row in IDS]


def lists():
    return hr.from_arrow(pa.table({"input_ids": IDS, "labels": LABELS}))


def padded(rows, ids, value):
    tensors = [torch.tensor(rows[i], dtype=torch.int64) for i in ids]
    return pad_sequence(tensors, batch_first=True, padding_value=value)


def longest(dataset):
    return dataset.pad(["input_ids", "labels"], "longest", mask="mask")


@pytest.mark.parametrize(
    "then",
    [
        lambda it: it,
        lambda it: pickle.loads(pickle.dumps(it)),
        lambda it: it.cache(),
        lambda it: it.filter(lambda row: True, processes=0),
        lambda it: it.cast("input_ids", "int32"),
        lambda it: hr.mix([it, it]),
    ],
)
def test_each_column_is_padded_as_pad_sequence_does(then, shuffle):
    for batch in hr.Loader(then(longest(lists())), batch_size=4, shuffle=shuffle, output="torch"):
        assert torch.equal(batch["input_ids"].long(), padded(IDS, batch.ids, 0))
        assert torch.equal(batch["labels"], padded(LABELS, batch.ids, -100))
        assert torch.equal(batch["mask"], (batch["input_ids"] != 0).long())


def test_a_row_is_its_own_longest_and_head_is_a_batch():
    dataset = longest(lists())
    assert [row["input_ids"].tolist() for row in dataset] == IDS
    assert dataset.head(3)["labels"].tolist() == padded(LABELS, range(3), -100).tolist()


def test_a_rank_without_rows_and_rows_without_items_give_empty_arrays():
    dataset = longest(lists().limit(1))
    for rank, shape in enumerate([(1, 0), (0, 0)]):
        (batch,) = hr.Loader(dataset, batch_size=1, rank=rank, world_size=2)
        assert batch["input_ids"].shape == batch["mask"].shape == shape


def test_a_fixed_length_has_a_mask_too():
    batch = lists().pad(["labels", "input_ids"], 5, 9, truncate=True, mask="mask").head(30)
    assert batch["mask"].sum(1).tolist() == [min(len(row), 5) for row in IDS]
    assert batch["labels"].tolist() == [(row + [-100] * 5)[:5] for row in LABELS]
    assert batch["input_ids"].tolist() == [(row + [9] * 5)[:5] for row in IDS]


def test_labels_take_a_value_of_their_own_and_alone_keep_their_zeros_with_a_warning():
    assert lists().pad(["input_ids", "labels"], 10, {"labels": 7})[0]["labels"][0] == 7
    assert lists().pad("labels", 3, 0)[0]["labels"][0] == 0
    with pytest.warns(UserWarning, match="value=-100"):
        assert lists().pad("labels", 3)[0]["labels"][0] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.pad("labels", "max"), "a whole number or 'longest'"),
        (lambda it: it.pad("labels", "longest", {"label": 1}), "a value for 'label'"),
        (lambda it: it.pad("labels", "longest", truncate=True), "truncate needs a length"),
        (lambda it: it.pad("labels", "longest", 0.5), "0.5"),
        (lambda it: it.pad("labels", 4, mask="input_ids"), "needs a new name"),
        (lambda it: longest(it).map(lambda row: row, processes=0), r"pad\(\) after map"),
        (lambda it: longest(it).hash("labels", 9), r"pad\(\) after hash"),
        (lambda it: longest(it).scale("labels", 9), r"pad\(\) after scale"),
        (lambda it: hr.concat([it.pad("labels", "longest", n) for n in (0, 1)]), "otherwise"),
    ],
)
def test_what_cannot_be_padded_is_refused(call, message):
    with pytest.raises(hr.ArgumentError, match=message):
        call(lists())
