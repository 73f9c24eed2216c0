"""`read_images`, against torchvision's `ImageFolder`."""

from pathlib import Path

import pytest
from torchvision.datasets import ImageFolder

import headrace as hr
from passes import read_all


def write_names(root, names):
    """Each file holds its own name, as the reader does not look inside."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def test_classes_labels_and_order_are_those_of_image_folder(tmp_path):
    names = ["b/10.jpg", "b/9.JPEG", "b/z.png", "b/deep/1.webp", "b/deep-er/1.jpg", "b/notes.txt"]
    names += ["b/deep/est/1.jpg", "B/1.jpg", "b c/1.jpg", "b-1/1.jpg", "é/ü.jpg", "_x/_1.jpg"]
    write_names(tmp_path, names)
    expected, dataset = ImageFolder(tmp_path), hr.read_images(tmp_path)
    columns = read_all(dataset)
    assert dataset.classes == expected.classes
    assert (columns["label"].dtype, columns["label"].tolist()) == ("int64", expected.targets)
    assert columns["image"] == [Path(path).read_bytes() for path, _ in expected.samples]


def test_hidden_files_and_folders_are_passed_over(tmp_path):
    write_names(tmp_path, ["a/1.jpg", "a/._1.jpg", ".ipynb_checkpoints/1.jpg", "__MACOSX/a/1.jpg"])
    dataset = hr.read_images(tmp_path)
    assert (dataset.classes, read_all(dataset)["image"]) == (["a"], [b"a/1.jpg"])


def test_classes_chooses_folders_and_their_labels(tmp_path):
    write_names(tmp_path, ["a/1.jpg", "b/1.jpg", "c/1.jpg"])
    columns = read_all(hr.read_images(tmp_path, classes=["c", "a"]))
    assert (columns["image"], columns["label"].tolist()) == ([b"c/1.jpg", b"a/1.jpg"], [0, 1])


def test_a_class_without_a_folder_is_named(tmp_path):
    write_names(tmp_path, ["cat/1.jpg", "dog/1.jpg"])
    with pytest.warns(UserWarning, match="dogs"):
        hr.read_images(tmp_path, classes=["cat", "dogs"])


def test_a_flat_folder_has_no_label(tmp_path):
    write_names(tmp_path, ["1.jpg", "2.png"])
    assert read_all(hr.read_images(tmp_path)) == {"image": [b"1.jpg", b"2.png"]}


def test_images_beside_class_folders_are_left_out_with_a_warning(tmp_path):
    write_names(tmp_path, ["a/1.jpg", "stray.jpg"])
    with pytest.warns(UserWarning, match="no class folder"):
        assert len(hr.read_images(tmp_path)) == 1


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("absent", hr.NotFoundError, "absent' does not exist"),
        ("texts", hr.NotFoundError, "texts' is empty of images"),
        ("1.jpg", hr.ArgumentError, "1.jpg' is a file"),
    ],
)
def test_a_root_without_images_is_named(tmp_path, name, error, message):
    write_names(tmp_path, ["texts/a/1.txt", "1.jpg"])
    with pytest.raises(error, match=message):
        hr.read_images(tmp_path / name)
