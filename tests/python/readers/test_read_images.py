"""`read_images`, against torchvision's `ImageFolder`."""

import os
import shutil
from pathlib import Path

import pytest
from torchvision.datasets import ImageFolder

import headrace as hr
from passes import read_all

pytest_plugins = ["s3_fixtures"]


def write_names(root, names):
    """Each file holds its own name, as the reader does not look inside."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def assert_as_in_image_folder(root):
    expected, dataset = ImageFolder(root), hr.read_images(root)
    columns = read_all(dataset)
    assert dataset.classes == expected.classes
    assert (columns["label"].dtype, columns["label"].tolist()) == ("int64", expected.targets)
    assert columns["image"] == [Path(path).read_bytes() for path, _ in expected.samples]


def loader_of(root):
    return hr.Loader(hr.read_images(root), batch_size=1)


def test_classes_labels_and_order_are_those_of_image_folder(tmp_path):
    names = ["b/10.jpg", "b/9.JPEG", "b/z.png", "b/deep/1.webp", "b/deep-er/1.jpg", "b/notes.txt"]
    names += ["b/deep/est/1.jpg", "B/1.jpg", "b c/1.jpg", "b-1/1.jpg", "é/ü.jpg", "_x/_1.jpg"]
    write_names(tmp_path, names)
    assert_as_in_image_folder(tmp_path)


def test_names_in_any_case_and_script_sort_as_in_image_folder(tmp_path):
    stems = ["a", "A", "a b", "a.b", "\u00e9", "e\u0301", "猫", "😀", "a" * 20, "a" * 20 + "!"]
    endings = ["jpg", "JPG", "JpEg", "jpg.PNG", "jpg.txt", "xjpg"]
    write_names(tmp_path, [f"{a}/x{b}.{end}" for a in stems for b in stems for end in endings])
    write_names(tmp_path, [".DS_Store", "a/.DS_Store", "a/Thumbs.db", "a/jpg", "a/b.jpg/c.jpg"])
    os.mkfifo(tmp_path / "a" / "pipe")
    assert_as_in_image_folder(tmp_path)


def test_links_are_followed_as_in_image_folder(tmp_path):
    write_names(tmp_path, ["root/a/1.jpg", "other/2.jpg", "other/deep/3.jpg", "content"])
    links = {"b": "other", "c": "root/a", "a/in": "other", "a/in.jpg": "other/deep"}
    links |= {"a/0.jpg": "content", "a/broken": "absent", "broken": "absent"}
    for name, target in links.items():
        (tmp_path / "root" / name).symlink_to(tmp_path / target)
    (tmp_path / "link").symlink_to("root")
    assert_as_in_image_folder(tmp_path / "link")


def test_a_link_cycle_gives_each_file_once(tmp_path):
    write_names(tmp_path, ["a/1.jpg", "a/deep/2.jpg", "b/3.jpg"])
    for name, target in {"a/deep/up": "..", "b/root": "..", "b/itself": "itself"}.items():
        (tmp_path / name).symlink_to(target)
    assert read_all(hr.read_images(tmp_path))["image"] == [b"a/1.jpg", b"a/deep/2.jpg", b"b/3.jpg"]


def test_a_broken_link_keeps_its_row_and_is_named_when_read(tmp_path):
    write_names(tmp_path, ["a/1.jpg"])
    (tmp_path / "a" / "2.jpg").symlink_to("absent")
    dataset = hr.read_images(tmp_path)
    assert len(dataset) == len(ImageFolder(tmp_path))
    for unreadable in (dataset, dataset.cache()):
        with pytest.raises(hr.IoError, match="2.jpg"):
            read_all(unreadable, on_error="skip")


def test_an_empty_class_keeps_its_index(tmp_path):
    write_names(tmp_path, ["a/1.jpg", "c/1.jpg"])
    (tmp_path / "b").mkdir()
    with pytest.warns(UserWarning, match="no image in it: 'b'"):
        labels = read_all(hr.read_images(tmp_path))["label"]
    assert labels.tolist() == ImageFolder(tmp_path, allow_empty=True).targets


def test_a_local_file_is_read_as_it_is_then(tmp_path):
    write_names(tmp_path, ["1.jpg"])
    dataset = hr.read_images(tmp_path)
    (tmp_path / "1.jpg").write_text("longer than before")
    assert read_all(dataset)["image"] == [b"longer than before"]


@pytest.mark.parametrize("count", [3, 5000])
def test_a_cursor_fits_a_moved_folder_but_not_other_names_or_sizes(tmp_path, count):
    write_names(tmp_path, ["old/a/0.jpg"])
    for number in range(1, count):
        os.link(tmp_path / "old/a/0.jpg", tmp_path / f"old/a/{number}.jpg")
    state = loader_of(tmp_path / "old").state_dict()
    root = Path(shutil.move(tmp_path / "old", tmp_path / "new"))
    loader_of(root).load_state_dict(state)

    last = max(root.glob("a/*"))
    last.rename(root / "a/z.jpg")
    with pytest.raises(hr.Error, match="data"):
        loader_of(root).load_state_dict(state)
    (root / "a/z.jpg").rename(last)
    last.write_text("another size, for every link")
    with pytest.raises(hr.Error, match="data"):
        loader_of(root).load_state_dict(state)


def test_a_cursor_fits_a_copy_on_s3(photo_folder, s3_photos, proxy):
    loader_of(s3_photos).load_state_dict(loader_of(photo_folder).state_dict())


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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "folders",
    [
        ["train/cat", "train/dog", "val/cat"],
        ["Training", "test_set"],
        ["train2017", "val2017", "extra"],
        ["train"],
        ["images", "masks"],
    ],
)
def test_the_parts_of_a_data_set_are_not_taken_for_classes_in_silence(tmp_path, folders):
    write_names(tmp_path, [f"{folder}/1.jpg" for folder in folders])
    with pytest.warns(UserWarning, match="look like parts of a data set"):
        classes = hr.read_images(tmp_path).classes
    assert hr.read_images(tmp_path, classes=classes).classes == classes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "folders", [["car", "test_tube", "train"], ["mask", "no_mask"], ["valley"]]
)
def test_classes_that_resemble_parts_get_no_warning(tmp_path, folders):
    write_names(tmp_path, [f"{folder}/1.jpg" for folder in folders])
    assert hr.read_images(tmp_path).classes == folders
