"""The rows and batches that a function gets, and how they are cut into tasks."""

import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import headrace as hr
from headrace import image
from predictions import Recorder, assert_doubled, doubling, numbers, read_by_all, sizes_of_parts
from processes import cache_entries
from shard_files import write_tar
from told import warnings_of


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def passing_on(_ctx):
    return lambda batch: batch


def in_row_groups(path, sizes):
    with pq.ParquetWriter(path, pa.schema({"x": pa.int64()})) as writer:
        for part in np.split(np.arange(sum(sizes)) * 3, np.cumsum(sizes)[:-1]):
            writer.write_table(pa.table({"x": part}))
    return hr.read_parquet(path)


def test_only_a_block_of_more_than_a_tenth_of_the_rows_is_divided(tmp_path, out):
    blocks = [30, 30, 40, 1, 499, 99, 2, 299]
    hr.predict(doubling, in_row_groups(tmp_path / "x.parquet", blocks), out, workers=0)
    sizes = sizes_of_parts(out)
    assert (sizes[:2], sizes[7:9]) == ([100, 1], [99, 2])
    assert (sorted(sizes[2:7]), sorted(sizes[9:])) == ([99, 100, 100, 100, 100], [99, 100, 100])
    assert_doubled(out, 1000)


@pytest.mark.parametrize("name", ["x.parquet", "x.csv", "x.csv.gz"])
def test_an_interruption_within_a_single_block_keeps_the_finished_tenths(
    tmp_path, out, capsys, name
):
    def interrupt():
        raise KeyboardInterrupt

    frame, path = pd.DataFrame({"x": np.arange(5000) * 3}), tmp_path / name
    frame.to_csv(path, index=False) if "csv" in name else frame.to_parquet(path)
    read = hr.read_csv if "csv" in name else hr.read_parquet
    recorder = Recorder(tmp_path, {4650: interrupt})
    with pytest.raises(KeyboardInterrupt):
        hr.predict(recorder.make, read(path), out, batch_size=100, workers=0)
    assert f"4500 of 5000 rows are kept in '{out}', and the same call" in capsys.readouterr().err
    assert hr.predict(recorder.make, read(path), out, workers=0).new_rows == 500
    assert recorder.repeated() == list(range(4500, 4700))
    assert_doubled(out, 5000)


def test_a_batch_never_spans_two_tasks(out):
    hr.predict(
        lambda _ctx: lambda it: [it.rows] * it.rows, numbers(), out, batch_size=64, workers=0
    )
    assert read_by_all(out)["prediction"].to_pylist() == [20] * 200


VIEWS = {
    "filter": (True, lambda path: hr.read_parquet(path).filter([("x", "!=", 3)]).scale("x", 1)),
    "reader's filter": (True, lambda path: hr.read_parquet(path, filters=[("x", "!=", 3)])),
    "split": (True, lambda path: hr.read_parquet(path).split([0.5, 0.5])[1]),
    "limit": (False, lambda path: hr.read_parquet(path).limit(3)),
    "whole": (False, hr.read_parquet),
}


@pytest.mark.parametrize("kind", VIEWS)
def test_ids_that_are_not_those_of_the_source_are_pointed_out(tmp_path, out, capsys, kind):
    renumbered, view = VIEWS[kind]
    in_row_groups(tmp_path / "x.parquet", [4])
    data = view(tmp_path / "x.parquet")
    hr.predict(doubling, data, out, id_column="row", workers=0)
    assert read_by_all(out)["row"].to_pylist() == list(range(len(data)))
    assert ("'row' counts the rows that a filter" in capsys.readouterr().err) == renumbered


@pytest.mark.parametrize("rows", [1, 9, 19, 1001])
@pytest.mark.parametrize("read", [hr.from_numpy, lambda it: hr.from_arrow(pa.table(it))])
def test_rows_in_memory_are_cut_anywhere(out, rows, read):
    hr.predict(doubling, read({"x": np.arange(rows) * 3}), out, workers=0)
    assert max(sizes_of_parts(out)) <= max(rows // 10, 1)
    assert_doubled(out, rows)


def test_tasks_are_far_smaller_in_large_data(tmp_path, out):
    many = in_row_groups(tmp_path / "x.parquet", [4000] * 1000)
    hr.predict(doubling, many, out, batch_size=32000, output="numpy", workers=0)
    assert max(sizes_of_parts(out)) < len(many) / 100


def test_a_task_of_large_rows_has_at_most_256_mib(tmp_path, out):
    sparse_file = np.memmap(tmp_path / "x", np.uint8, "w+", shape=(4096, 2**20))

    def make(_ctx):
        def stop(batch):
            if batch.ids[0] > 0:
                raise EOFError
            return batch.ids

        return stop

    data = hr.from_numpy({"x": sparse_file, "y": np.arange(4096)}).select("y")
    with pytest.raises(EOFError):
        hr.predict(make, data, out, batch_size=4096, workers=0)
    assert 200 < sizes_of_parts(out)[0] <= 256


def test_an_empty_dataset_gives_a_folder_that_can_be_read(out):
    result = hr.predict(doubling, numbers().limit(0), out, workers=0)
    assert (result.rows, (out / "_SUCCESS").exists()) == (0, True)
    assert read_by_all(out).to_pydict() == {"id": []}


DATASETS = {
    "filtered": lambda table: table.filter([("half", ">", 10)]).filter(lambda row: row["id"] % 3),
    "split": lambda table: table.split([0.7, 0.3])[0],
    "joined": lambda table: hr.concat([table.limit(20), table.repeat(2)]),
    "mapped": lambda table: table.map(lambda row: {**row, "draw": np.random.random()}),
    "mapped by batches": lambda table: table.map_batches(lambda it: {**it, "at": it.ids}),
    "joined maps": lambda table: hr.concat(
        [table.map(lambda row, k=k: {"y": row["id"] + k + np.random.random()}) for k in (0, 500)]
    ),
    "cached": lambda table: table.scale("half", 3).cache(),
}


@pytest.mark.parametrize("kind", DATASETS)
def test_each_id_has_the_values_and_draws_that_a_loader_gives_it(table, out, kind):
    data = DATASETS[kind](table)
    hr.predict(passing_on, data, out, batch_size=4, id_column="row", workers=0)
    whole = next(iter(hr.Loader(data, batch_size=len(data))))
    assert len(sizes_of_parts(out)) > 3
    assert read_by_all(out).to_pydict() == {
        name: list(values) for name, values in {"row": whole.ids, **whole}.items()
    }


@pytest.mark.parametrize("kind", ["tokens", "packs", "text", "tar"])
def test_other_kinds_of_source_are_read_in_parts_too(tmp_path, out, kind):
    for file, tokens in enumerate(np.arange(240, dtype=np.uint16).reshape(4, -1)):
        tokens.tofile(tmp_path / f"{file}.bin")
        (tmp_path / f"{file}.txt").write_text("\n".join(map(str, tokens)))
        write_tar(tmp_path / f"{file}.tar", [(f"{i}.cls", b"%d" % i) for i in tokens])
    documents = hr.from_arrow(pa.table({"x": [[i] * (1 + i % 5) for i in range(99)]}))
    data = {
        "tokens": lambda: hr.read_tokens(tmp_path / "*.bin", dtype="uint16", length=4),
        "packs": lambda: documents.pack("x", 8),
        "text": lambda: hr.read_text(tmp_path / "*.txt"),
        "tar": lambda: hr.read_webdataset(tmp_path / "*.tar"),
    }[kind]()
    hr.predict(passing_on, data, out, workers=0)
    assert len(sizes_of_parts(out)) >= 4
    assert read_by_all(out).drop_columns("id").to_pydict() == {
        name: np.asarray(values).tolist() for name, values in data[:].items()
    }


def test_photos_get_the_random_crops_of_their_ids(photos, out):
    crops = photos.decode_image("image", image.RandomResizedCrop(8))
    hr.predict(passing_on, crops, out, workers=0)
    whole = next(iter(hr.Loader(crops, batch_size=len(crops))))
    assert np.array_equal(hr.read_parquet(out)[:]["image"], whole["image"])


def test_a_cache_is_read_if_it_is_built_and_else_is_not_built(tmp_path):
    def logged(row):
        with open(tmp_path / "calls", "a") as log:
            log.write(".")
        return row

    data = numbers().map(logged, version="1").cache()
    (tmp_path / "calls").write_text("")
    hr.predict(doubling, data, tmp_path / "cold", workers=0)
    assert ((tmp_path / "calls").read_text(), cache_entries()) == ("." * 200, set())
    next(iter(hr.Loader(data, batch_size=1)))
    hr.predict(doubling, data, tmp_path / "warm", workers=0)
    assert (tmp_path / "calls").read_text() == "." * 400
    assert_doubled(tmp_path / "cold")
    assert_doubled(tmp_path / "warm")


@pytest.mark.parametrize("collate_fn", [None, lambda rows: [torch.stack([x for x, _ in rows])]])
def test_a_dataset_of_pytorch_gives_a_data_loaders_batches(out, collate_fn):
    samples = torch.utils.data.TensorDataset(torch.arange(200) * 3, torch.zeros(200))
    data = hr.from_torch(samples, collate_fn) if collate_fn else samples
    hr.predict(lambda _ctx: lambda batch: {"y": batch[0] * 2}, data, out, batch_size=7, workers=0)
    assert_doubled(out)


def test_a_loader_is_not_taken_for_a_dataset(out):
    with pytest.raises(hr.ArgumentError, match="pass it the loader's .dataset"):
        hr.predict(doubling, hr.Loader(numbers(), batch_size=4), out)


def test_a_mix_is_refused_as_it_does_not_have_each_row_once(out):
    with pytest.raises(hr.ArgumentError, match="a mix .* Pass its sources"):
        hr.predict(doubling, hr.mix({"a": numbers(), "b": numbers(50)}), out)
    assert not out.exists()


@pytest.fixture
def damaged_photos(photo_folder, tmp_path):
    """Each task has one photo, and the ids 0 and 9 cannot be decoded."""
    folder = shutil.copytree(photo_folder, tmp_path / "photos")
    paths = hr.read_images(folder, paths=True)[:]["path"]
    for row in (0, 9):
        (folder / paths[row]).write_bytes(b"no image")
    return hr.read_images(folder).decode_image("image", image.Resize((4, 4)))


def test_a_bad_image_is_an_error_and_a_second_run_may_skip_it(damaged_photos, out):
    with pytest.raises(hr.DataError, match=r"ant/\d+\.\w+"):
        hr.predict(passing_on, damaged_photos, out, workers=0)
    result, told = warnings_of(
        hr.predict, passing_on, damaged_photos, out, on_error="skip", workers=0
    )
    assert (result.rows, result.skipped_rows) == (15, 2)
    assert [it.split(":")[0] for it in told[:2]] == ["skipped row 0", "skipped row 9"]
    assert told[2:] == [f"2 bad rows were skipped, so '{out}' lacks their ids"]
    assert read_by_all(out)["id"].to_pylist() == [i for i in range(17) if i not in (0, 9)]
    assert warnings_of(hr.predict, passing_on, damaged_photos, out, workers=0)[1] == told[2:]


@pytest.mark.filterwarnings("ignore:skipped row")
def test_max_errors_counts_the_rows_of_all_tasks(damaged_photos, out):
    with pytest.raises(hr.DataError, match="more than max_errors=1 rows are bad"):
        hr.predict(passing_on, damaged_photos, out, on_error="skip", max_errors=1, workers=0)
    assert not (out / "_SUCCESS").exists()


@pytest.mark.parametrize(("output", "kind"), [("torch", torch.Tensor), ("numpy", np.ndarray)])
def test_the_function_gets_its_config_and_batches_without_gradients(out, output, kind):
    seen = []

    def make(ctx):
        seen.append((ctx.config, ctx.device, ctx.rank))

        def function(batch):
            seen.append((type(batch["x"]), torch.is_grad_enabled(), batch.rows))
            return {"y": batch["x"] * ctx.config["factor"]}

        return function

    config = {"factor": 2}
    hr.predict(make, numbers(), out, batch_size=15, config=config, output=output, workers=0)
    assert seen == [(config, torch.device("cpu"), 0), *[(kind, False, 15), (kind, False, 5)] * 10]
    assert_doubled(out)


def test_a_column_named_like_the_id_is_refused_until_the_id_is_renamed(table, out):
    with pytest.raises(hr.ArgumentError, match="a column 'id' to write.*id_column='row'"):
        hr.predict(passing_on, table, out, workers=0)
    with pytest.raises(hr.ArgumentError, match="a column 'half' to write"):
        hr.predict(passing_on, table, out, id_column="half", workers=0)
    hr.predict(passing_on, table, out, id_column="row", workers=0)
    assert read_by_all(out).column_names == ["row", "id", "half", "name"]


def test_ids_that_could_be_taken_for_the_datasets_own_are_warned_of(table, tmp_path):
    def told(data, name, **options):
        def make(_ctx):
            return lambda batch: batch["half"]

        return warnings_of(hr.predict, make, data, tmp_path / name, workers=0, **options)[1]

    others = table.filter([("id", ">", 3)])
    [warning] = told(others, "a")
    assert "differs from the dataset's own column 'id'" in warning
    assert told(others, "b", id_column="row") == told(table, "c") == []


def test_a_model_in_training_mode_is_warned_of(tmp_path):
    def make(ctx):
        layers = torch.nn.Linear(1, 1), torch.nn.Dropout(ctx.config["p"])
        model = torch.nn.Sequential(*layers).train(ctx.config["training"])
        return lambda batch: model(batch["x"][:, None].float())

    def told(name, **config):
        return warnings_of(hr.predict, make, numbers(), tmp_path / name, config=config, workers=0)[
            1
        ]

    [warning] = told("a", p=0.5, training=True)
    assert "has a Dropout in training mode" in warning
    assert told("b", p=0.5, training=False) == told("c", p=0.0, training=True) == []


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (torch.nn.Linear(1, 1), {}, "must be a function of a context"),
        (lambda batch: batch["x"], {}, "is called with a context, and not with a batch"),
        (lambda _ctx: None, {}, "must return the function of a batch"),
        (doubling, {"batch_size": 0}, "batch_size must be at least 1"),
        (doubling, {"output": "pandas"}, "output must be one of"),
        (doubling, {"on_error": "ignore"}, "on_error must be one of"),
        (doubling, {"id_column": ""}, "id_column must not be empty"),
        (doubling, {"storage": "runs"}, "there is no option 'storage'"),
        (doubling, {"workers": (3, 2)}, "must be .min, max."),
        (doubling, {"workers": 1, "max_failures": -1}, "max_failures must be at least 0"),
    ],
)
def test_mistaken_arguments_are_explained(out, make, options, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.predict(make, numbers(), out, **{"workers": 0, **options})


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("workers", [0, 1])
def test_use_gpu_without_one_is_refused(out, workers):
    with pytest.raises(hr.ArgumentError, match="use_gpu needs a GPU"):
        hr.predict(doubling, numbers(), out, use_gpu=True, workers=workers)
