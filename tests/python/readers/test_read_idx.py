"""`read_idx`, against the arrays that the files were written from."""

import numpy as np
import pytest

import headrace as hr
from headrace import image
from passes import read_all
from sample_files import IDX_CODES, write_idx

PIXELS = np.random.default_rng(0).integers(0, 256, (30, 5, 7), dtype=np.uint8)


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize("dtype", IDX_CODES)
def test_values_of_every_type_come_back_with_int64_labels(tmp_path, dtype, ending):
    values, labels = (PIXELS - 99.5).astype("i2").astype(dtype), np.arange(30, dtype="u1")
    dataset = hr.read_idx(
        write_idx(tmp_path / f"images{ending}", values),
        write_idx(tmp_path / f"labels{ending}", labels),
    )
    columns = read_all(dataset, 7, shuffle=True)
    assert (columns["label"].dtype, sorted(columns["label"])) == (np.int64, list(range(30)))
    np.testing.assert_array_equal(columns["image"], values[columns["label"]], strict=True)


def test_grey_pixels_go_through_image_transforms_as_one_channel(tmp_path):
    dataset = hr.read_idx(write_idx(tmp_path / "images", PIXELS))
    dataset = dataset.decode_image("image", image.RandomHorizontalFlip(1), image.Normalize(0.5, 2))
    expected = (PIXELS[:, None, :, ::-1] / 255 - 0.5) / 2
    np.testing.assert_allclose(read_all(dataset)["image"], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["images", "images.gz"])
@pytest.mark.parametrize("keep", [0, 6, 500, -1])
def test_a_truncated_file_is_named(tmp_path, name, keep):
    path = write_idx(tmp_path / name, PIXELS)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(hr.DataError, match=f"{name}' is truncated"):
        read_all(hr.read_idx(path))


def test_files_of_different_lengths_are_no_pair(tmp_path):
    with pytest.raises(hr.DataError, match="labels' has 3 rows.*images' has 30"):
        hr.read_idx(
            write_idx(tmp_path / "images", PIXELS), write_idx(tmp_path / "labels", PIXELS[:3, 0, 0])
        )


def test_a_missing_or_foreign_file_is_named(tmp_path):
    with pytest.raises(hr.NotFoundError, match="images' does not exist"):
        hr.read_idx(tmp_path / "images")
    (tmp_path / "images").write_text("<html>not found</html>")
    with pytest.raises(hr.DataError, match="images' is not an IDX file"):
        hr.read_idx(tmp_path / "images")
