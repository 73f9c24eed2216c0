"""Images that cannot be decoded: errors, and `on_error="skip"`."""

import numpy as np
import pytest

import headrace as hr
from headrace import image
from passes import ids, join, joint_steps, ranks, read_all
from sample_files import photo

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
