"""Datasets that are shorter or longer than their files."""

import pickle

import numpy as np
import pytest

import headrace as hr
from headrace import image
from sample_files import ROWS

VIEWS = {
    "limit": (lambda d: d.limit(44), np.arange(44)),
    "limit past the end": (lambda d: d.limit(10**9), np.arange(ROWS)),
    "nothing": (lambda d: d.limit(0).repeat(3), np.arange(0)),
    "repeat": (lambda d: d.repeat(3), np.tile(np.arange(ROWS), 3)),
    "both": (lambda d: d.limit(13).repeat(4).limit(50), np.tile(np.arange(13), 4)[:50]),
    "around a cache": (
        lambda d: d.limit(50).cache().limit(13).repeat(2),
        np.tile(np.arange(13), 2),
    ),
}


@pytest.mark.filterwarnings("ignore:epochs have no batches")
@pytest.mark.parametrize("view", VIEWS)
def test_each_id_gives_the_row_that_the_definition_names(table, shuffle, view):
    make, expected = VIEWS[view]
    dataset = pickle.loads(pickle.dumps(make(table)))
    batches = list(hr.Loader(dataset, batch_size=7, shuffle=shuffle))
    found = sorted(
        (i, key) for batch in batches for i, key in zip(batch.ids, batch["id"], strict=True)
    )
    assert len(dataset) == len(expected)
    assert found == list(enumerate(expected))


def test_each_copy_has_its_own_crop_and_the_first_is_unchanged(photos):
    cropped = photos.decode_image("image", image.RandomResizedCrop(16))
    (once,) = hr.Loader(cropped, batch_size=17)
    first, second = hr.Loader(cropped.repeat(2), batch_size=17)
    np.testing.assert_array_equal(first["image"], once["image"])
    np.testing.assert_array_equal(first["label"], second["label"])
    assert (first["image"] != second["image"]).any(axis=(1, 2, 3)).all()


def test_a_cursor_of_the_whole_does_not_fit_another_view_of_as_many_rows(table):
    state = hr.Loader(table.limit(20), batch_size=5).state_dict()
    with pytest.raises(hr.CursorError, match="other data"):
        hr.Loader(table.limit(10).repeat(2), batch_size=5).load_state_dict(state)


@pytest.mark.parametrize(
    ("verb", "count", "message"),
    [("repeat", 0, "from 1 to"), ("repeat", 2**40, "too many"), ("limit", -1, "0 rows or more")],
)
def test_a_count_out_of_range_is_refused(table, verb, count, message):
    with pytest.raises(hr.ArgumentError, match=message):
        getattr(table, verb)(count)
