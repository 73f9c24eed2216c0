"""Bad rows: errors, and `on_error="skip"`."""

import numpy as np
import pyarrow as pa
import pytest

import headrace as hr
from headrace import image
from passes import by_id, ids, join, joint_steps, ranks, read_all
from sample_files import parquet_dataset, photo

pytestmark = pytest.mark.filterwarnings("ignore:skipped row")
BAD = [1, 4, 5, 6, 7]
GOOD = [0, 2, 3, 8, 9]


def crops(folder):
    return hr.read_images(folder).decode_image("image", image.RandomResizedCrop(8, (0.02, 0.1)))


@pytest.fixture
def folder(tmp_path):
    for row in range(10):
        photo(96, 96, row).save(tmp_path / f"{row}.{({5: 'png', 6: 'webp'}).get(row, 'jpg')}")
    return tmp_path


def damage(folder):
    (folder / "1.jpg").write_text("<html>not found</html>")
    (folder / "7.jpg").write_bytes(b"")
    for name in ("4.jpg", "5.png", "6.webp"):
        content = (folder / name).read_bytes()
        (folder / name).write_bytes(content[: len(content) * 9 // 10])
    return crops(folder)


def test_a_bad_image_is_named_at_its_own_step_and_moves_no_cursor(folder):
    loader = hr.Loader(damage(folder), batch_size=1)
    batches = iter(loader)
    assert next(batches).ids.tolist() == [0]
    for _ in range(2):
        with pytest.raises(hr.DataError, match="1.jpg.*on_error='skip'"):
            next(batches)
    assert loader.state_dict()["position"] == 1


def test_a_skipped_row_leaves_a_hole_and_changes_no_other(folder):
    intact = read_all(crops(folder))["image"]
    loader = hr.Loader(damage(folder), batch_size=4, on_error="skip")
    with pytest.warns(UserWarning, match="skipped row") as caught:
        batches = list(loader)
    assert [(batch.rows, batch.global_rows) for batch in batches] == [(3, 4), (0, 4), (2, 2)]
    np.testing.assert_array_equal(join(batches)["image"], intact[GOOD])
    assert (len(caught), loader.stats()["skipped_ids"]) == (5, BAD)


def test_the_same_rows_are_skipped_whatever_the_crop(folder):
    loader = hr.Loader(damage(folder), batch_size=4, shuffle=True, on_error="skip", max_errors=5)
    assert [sorted(ids(loader)) for _ in range(10)] == [GOOD] * 10


def test_skipping_keeps_ranks_in_step(folder):
    loaders = ranks(damage(folder), 3, global_batch_size=4, on_error="skip")
    assert joint_steps(loaders) == [[0, 2, 3], [], [8, 9]]


def test_more_bad_rows_than_max_errors_is_an_error(folder):
    with pytest.raises(hr.DataError, match="max_errors=4"):
        list(hr.Loader(damage(folder), batch_size=4, on_error="skip", max_errors=4))


def test_a_file_that_has_gone_is_named(folder):
    dataset = crops(folder)
    (folder / "3.jpg").unlink()
    with pytest.raises(hr.IoError, match="3.jpg"):
        read_all(dataset)


def flawed_table(folder):
    """Rows 3, 10, 17 and so on have a null, and row 5 has text that is not UTF-8."""
    row = np.arange(40)
    text = pa.array([b"\xff" if i == 5 else b"ok" for i in row]).view(pa.string())
    columns = {"a": pa.array(row, mask=row % 7 == 3), "b": row, "text": text}
    return parquet_dataset(folder, columns, row_group_size=16).stack("x", ["a", "b"], "float32")


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize(
    "order",
    [
        {"shuffle": "none"},
        {"shuffle": "window"},
        {"shuffle": True},
        {"shuffle": True, "buckets": 3},
    ],
)
def test_bad_rows_of_a_table_are_skipped_in_every_strategy(tmp_path, order, cached):
    dataset = flawed_table(tmp_path).lookup("text", ["ok"])
    dataset = dataset.cache().cast("x", "int32").cache() if cached else dataset
    with pytest.warns(UserWarning, match="skipped row") as caught:
        rows = by_id(dataset, on_error="skip", **order)
    assert rows == {i: {"text": 0, "x": [i, i]} for i in range(40) if i % 7 != 3 and i != 5}
    reasons = "\n".join(str(warning.message) for warning in caught)
    assert "skipped row 17: column 'a' is null in row 17 of" in reasons
    assert "skipped row 5: cannot read column 'text' in row 5 of" in reasons
    with pytest.raises(hr.DataError, match="table.parquet'.*on_error='skip'"):
        by_id(dataset, **order)


def test_images_that_are_decoded_for_a_cache_are_skipped_too(folder):
    damage(folder)
    files = hr.read_images(folder)
    crop = image.RandomResizedCrop(8)
    with pytest.warns(UserWarning, match="cannot decode"):
        direct, cached = (
            by_id(dataset.decode_image("image", crop), on_error="skip", shuffle=True)
            for dataset in (files, files.decode_image("image").cache())
        )
    assert cached == direct
    assert len(cached) < len(files)
