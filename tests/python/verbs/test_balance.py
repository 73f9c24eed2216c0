"""`balance`: a mix of a column's classes."""

import pickle
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from mixes import numbers, rows_in, take

pytestmark = pytest.mark.filterwarnings("error")

LABELS = np.random.default_rng(0).choice(["rare", "some", "most"], 200, p=[0.03, 0.17, 0.8])


def labelled():
    return hr.from_arrow(pa.table({"label": LABELS, "x": np.arange(200)}))


def test_every_step_has_each_class_equally_and_a_class_repeats_only_after_all_its_rows(shuffle):
    balanced = pickle.loads(pickle.dumps(labelled().balance("label", rows=600)))
    assert balanced.sources == ["most", "rare", "some"]
    rows = []
    for batch in hr.Loader(balanced, batch_size=30, shuffle=shuffle):
        assert batch["label"] == batch.sources.tolist() == LABELS[batch.ids].tolist()
        assert np.array_equal(batch["x"], batch.ids)
        assert all(9 <= count <= 11 for count in Counter(batch["label"]).values())
        rows += rows_in(batch)
    for label in balanced.sources:
        members = np.flatnonzero(label == LABELS).tolist()
        assert sorted([row for source, row in rows if source == label][: len(members)]) == members


@pytest.mark.parametrize(
    "weights",
    [{0: 1, 1: 0, 2: 3}, {"ant": 1, "bee": 0, "cat": 3}, [1, 0, 3], np.array([0.25, 0, 0.75])],
)
def test_photos_take_weights_by_class(photos, weights):
    balanced = photos.balance("label", weights, rows=40).select("label")
    (batch,) = hr.Loader(balanced, batch_size=40, shuffle=True)
    assert Counter(batch["label"].tolist()) == {0: 10, 2: 30}


def test_a_balanced_dataset_is_one_source_of_a_mix():
    other = hr.from_arrow(pa.table({"label": ["none"] * 9, "x": np.arange(9)}))
    mixed = hr.mix({"other": other, "even": labelled().balance("label")}, [1, 3], rows=120)
    (batch,) = hr.Loader(mixed, batch_size=120, shuffle=True)
    assert Counter(batch.sources.tolist()) == {"other": 30, "even": 90}
    assert set(Counter(batch["label"]).values()) == {30}
    assert np.array_equal(batch["x"], batch.ids)


def test_a_cursor_tells_other_labels_from_the_same():
    loader = hr.Loader(labelled().balance("label"), batch_size=9)
    take(loader, 1)
    turned = hr.from_arrow(pa.table({"label": LABELS[::-1], "x": np.arange(200)}))
    with pytest.raises(hr.CursorError, match="other files, values or rows"):
        hr.Loader(turned.balance("label"), batch_size=9).load_state_dict(loader.state_dict())


def test_a_row_without_a_class_and_a_column_without_classes_are_refused():
    with pytest.raises(hr.DataError, match="needs a class for every row"):
        hr.from_arrow(pa.table({"label": [1, None, 2]})).balance("label")
    with pytest.raises(hr.ArgumentError, match="needs texts or integers"):
        numbers(5).cast("x", "float32").balance("x")
    with pytest.raises(hr.ArgumentError, match="from 1 to 65536 classes"):
        numbers(70_000).balance("x")
