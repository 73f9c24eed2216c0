"""A folder is continued by the same prediction, and is refused by any other with nothing lost."""

import functools
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import headrace as hr
from faults import raise_error
from paths import ROOT
from predictions import Recorder, assert_doubled, doubling, numbers, parts_of, state_of


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def assert_refused(folder, message, *arguments, **options):
    before = state_of(folder), sorted(folder.iterdir())
    with pytest.raises(hr.ArgumentError, match=message):
        hr.predict(*arguments, folder, workers=0, **options)
    assert (state_of(folder), sorted(folder.iterdir())) == before


def test_a_second_run_does_only_what_is_missing_and_a_third_nothing(tmp_path, out, capsys):
    recorder = Recorder(tmp_path, {130: raise_error})
    with pytest.raises(ValueError, match="an accident"):
        hr.predict(recorder.make, numbers(), out, batch_size=10, workers=0)
    first = state_of(out)
    assert len(first) == 6
    result = hr.predict(recorder.make, numbers(), out, batch_size=7, workers=0)
    assert result == hr.PredictResult(out, rows=200, new_rows=80, skipped_rows=0, failures=0)
    assert recorder.repeated() == list(range(120, 140))
    second = state_of(out)
    assert first.items() < second.items()
    assert set(second) == {*parts_of(out), out / "_SUCCESS"}
    assert_doubled(out)
    assert "wrote 80 new rows; kept the 120 rows that an earlier run" in capsys.readouterr().err

    assert hr.predict(recorder.make, numbers(), out, workers=2).new_rows == 0
    # One worker has made the function, to compare its inputs.
    assert (state_of(out), len(recorder.starts())) == (second, 3)
    told = capsys.readouterr().err
    assert "nothing was left to do; kept the 200 rows that an earlier run" in told
    assert "For new results, remove that folder or pass another" in told


def test_a_removed_part_is_written_again_and_the_folder_is_unfinished_till_then(tmp_path, out):
    recorder = Recorder(tmp_path, {45: lambda: None})
    hr.predict(recorder.make, numbers(), out, workers=0)
    parts_of(out)[2].unlink()
    (tmp_path / "at-45").unlink()
    marks = []
    recorder.once[45] = lambda: marks.append((out / "_SUCCESS").exists())
    hr.predict(recorder.make, numbers(), out, workers=0)
    assert (marks, recorder.repeated()) == ([False], list(range(40, 60)))
    assert_doubled(out)


def test_parts_of_earlier_runs_get_a_wider_type_too(out, monkeypatch):
    def make(_ctx):
        def function(batch):
            if batch.ids[0] >= 100 and "INTERRUPTED" in os.environ:
                raise EOFError
            return [None if i < 100 else "late" for i in batch.ids]

        return function

    with monkeypatch.context() as patch, pytest.raises(EOFError):  # noqa: PT012
        patch.setenv("INTERRUPTED", "1")
        hr.predict(make, numbers(), out, workers=0)
    for _ in range(2):
        hr.predict(make, numbers(), out, workers=0)
        assert pq.read_table(out)["prediction"].to_pylist() == [None] * 100 + ["late"] * 100


def scaling(factor):
    return lambda _ctx: lambda batch: {"y": batch["x"] * factor}


def adding(amount):
    return numbers().map(lambda row: {"x": row["x"] + amount}, processes=0)


def one_value_changed():
    values = np.arange(200_000)
    values[12345] = 0
    return values


def tensors(values):
    return hr.from_torch([{"x": it} for it in values], processes=0)


class Scaler:
    def __init__(self, _ctx):
        pass

    def __call__(self, batch):
        return batch["x"] * 2


OtherScaler = type("Scaler", (Scaler,), {"__init__": Scaler.__init__, "__call__": lambda *_: 0})


class Heir(Scaler):
    pass


def making_an_object(factor):
    class Inner:
        def __call__(self, batch):
            return batch["x"] * factor

    return lambda _ctx: Inner()


def calling_a_method(factor):
    class Model:
        def predict(self, x):
            return x * self.factor

    model = Model()
    model.factor = factor
    return lambda _ctx: lambda batch: model.predict(batch["x"])


def calling_a_cached_function(factor):
    load = functools.cache(lambda: factor)
    return lambda _ctx: lambda batch: batch["x"] * load()


def differing_in_a_factor(maker):
    return "another function", lambda: (maker(2), numbers()), lambda: (maker(3), numbers())


# Each has the message, and what makes the arguments of two calls that differ in one thing.
OTHERS = {
    "rows": ("other data", lambda: (doubling, numbers()), lambda: (doubling, numbers(201))),
    "one value": (
        "other data",
        lambda: (doubling, hr.from_numpy({"x": np.arange(200_000)})),
        lambda: (doubling, hr.from_numpy({"x": one_value_changed()})),
    ),
    "table in memory": (
        "other data",
        lambda: (doubling, hr.from_arrow(pa.table({"x": [1, 2, 3]}))),
        lambda: (doubling, hr.from_arrow(pa.table({"x": [3, 2, 1]}))),
    ),
    "filter": (
        "other data",
        lambda: (doubling, numbers().filter([("x", "<", 300)])),
        lambda: (doubling, numbers().filter([("x", ">=", 300)])),
    ),
    "verb": (
        "other columns, verbs",
        lambda: (doubling, numbers().scale("x", 2)),
        lambda: (doubling, numbers().scale("x", 3)),
    ),
    "map": ("mapped functions", lambda: (doubling, adding(1)), lambda: (doubling, adding(2))),
    "verb after a map": (
        "other columns, verbs",
        lambda: (doubling, adding(1).scale("x", 2)),
        lambda: (doubling, adding(1).scale("x", 3)),
    ),
    "map in a concat": (
        "mapped functions",
        lambda: (doubling, hr.concat([adding(1), adding(2)])),
        lambda: (doubling, hr.concat([adding(1), adding(3)])),
    ),
    "samples of from_torch": (
        "mapped functions",
        lambda: (doubling, tensors([0.5, 1.5])),
        lambda: (doubling, tensors([0.5, 2.5])),
    ),
    "collate_fn": (
        "another function",
        lambda: (doubling, hr.from_torch([1, 2], lambda it: {"x": np.array(it)}, processes=0)),
        lambda: (doubling, hr.from_torch([1, 2], lambda it: {"x": -np.array(it)}, processes=0)),
    ),
    "code": ("another function", lambda: (doubling, numbers()), lambda: (scaling(2), numbers())),
    "closure": differing_in_a_factor(scaling),
    "class that make uses": differing_in_a_factor(making_an_object),
    "attribute that a method uses": differing_in_a_factor(calling_a_method),
    "cached function": differing_in_a_factor(calling_a_cached_function),
    "inherited method": (
        "another function",
        lambda: (Heir, numbers()),
        lambda: (type("Heir", (OtherScaler,), {}), numbers()),
    ),
    "filter after a map": (
        "other data",
        lambda: (doubling, adding(1).filter(lambda row: row["x"] % 2 == 0)),
        lambda: (doubling, adding(1).filter(lambda row: row["x"] % 2 == 1)),
    ),
    "class": ("another function", lambda: (Scaler, numbers()), lambda: (OtherScaler, numbers())),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_the_results_of_another_call_are_refused_and_those_of_an_equal_one_kept(out, kind):
    message, first, other = OTHERS[kind]
    hr.predict(*first(), out, batch_size=10_000, workers=0)
    assert hr.predict(*first(), out, workers=0).new_rows == 0
    assert_refused(out, f"holds the results of .*{message}.*Nothing in it was changed", *other())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"config": {"threshold": 0.6}}, "another config"), ({"id_column": "row"}, "another id_col")],
)
def test_an_unfinished_folder_of_other_options_is_refused(out, options, message):
    hr.predict(doubling, numbers(), out, config={"threshold": 0.5}, workers=0)
    for path in (out / "_SUCCESS", *parts_of(out)[1:]):
        path.unlink()
    assert_refused(out, message, doubling, numbers(), **{"config": {"threshold": 0.5}, **options})


def test_a_file_that_was_written_again_with_the_same_size_is_other_data(tmp_path, out):
    path = tmp_path / "x.parquet"
    pq.write_table(pa.table({"x": [1, 2, 3]}), path)
    size = path.stat().st_size
    hr.predict(doubling, hr.read_parquet(path), out, workers=0)
    pq.write_table(pa.table({"x": [3, 2, 1]}), path)
    os.utime(path, (0, 0))  # Two writes may fall in the same tick of the file system's clock.
    assert path.stat().st_size == size
    assert_refused(out, "other data, or of files that", doubling, hr.read_parquet(path))


@pytest.mark.parametrize("finished", [True, False])
def test_a_model_that_was_trained_further_is_refused(tmp_path, out, finished):
    def make(_ctx):
        model = torch.nn.Linear(1, 1)
        model.load_state_dict(torch.load(tmp_path / "best.pt"))
        return lambda batch: model(batch["x"][:, None].float())

    torch.save(torch.nn.Linear(1, 1).state_dict(), tmp_path / "best.pt")
    hr.predict(make, numbers(), out, workers=0)
    assert hr.predict(make, numbers(), out, workers=0).new_rows == 0
    if not finished:
        parts_of(out)[0].unlink()
    torch.save(torch.nn.Linear(1, 1).state_dict(), tmp_path / "best.pt")
    assert_refused(out, "a model with other weights", make, numbers())


def linear(weight):
    model = torch.nn.Sequential(torch.nn.Linear(1, 1, bias=False))
    torch.nn.init.constant_(model[0].weight, weight)
    return model.eval()


class Estimator:
    """Like scikit-learn's, it holds its weights deep within, beside what differs in each fit."""

    def __init__(self, weight):
        nodes = np.zeros(1, np.dtype([("leaf", "u1"), ("value", "f8")], align=True))
        nodes.view(np.uint8)[1:8] = list(os.urandom(7))
        nodes["value"] = weight
        self._trees = [{"nodes": nodes}]
        self._chance = np.random.default_rng(), {"mean_fit_time": np.random.default_rng().random(2)}

    def get_params(self):
        return {}

    def __call__(self, x):
        return x * self._trees[0]["nodes"]["value"][0]


class Wrapper:
    """Like skorch's, it is an estimator around a module."""

    def __init__(self, weight):
        self._module = linear(weight)

    get_params = Estimator.get_params

    def __call__(self, x):
        return self._module(x)


MODELS = {
    "quantized": lambda weight: torch.ao.quantization.quantize_dynamic(linear(weight)),
    "frozen": lambda weight: torch.jit.freeze(torch.jit.trace(linear(weight), torch.ones(1, 1))),
    "estimator": Estimator,
    "wrapped": Wrapper,
}


@pytest.mark.filterwarnings("ignore:.*(deprecated|not supported)")
@pytest.mark.parametrize("kind", MODELS)
def test_the_weights_of_other_kinds_of_model_count_too(out, monkeypatch, kind):
    def make(_ctx):
        model = MODELS[kind](float(os.getenv("WEIGHT")))
        return lambda batch: model(batch["x"][:, None].float())

    monkeypatch.setenv("WEIGHT", "2")
    assert [hr.predict(make, numbers(), out, workers=0).new_rows for _ in range(2)] == [200, 0]
    monkeypatch.setenv("WEIGHT", "3")
    assert_refused(out, "a model with other weights", make, numbers())


def test_a_model_that_only_a_method_refers_to_counts_too(out):
    model = linear(2)

    class Scorer:
        def __init__(self, _ctx):
            pass

        def __call__(self, batch):
            return model(batch["x"][:, None].float())

    hr.predict(Scorer, numbers(), out, workers=0)
    torch.nn.init.constant_(model[0].weight, 3)
    assert_refused(out, "a model with other weights", Scorer, numbers())


def test_the_mode_that_counts_is_the_one_in_which_the_model_runs(tmp_path, out):
    model = linear(2).train()

    def as_it_is(_ctx):
        return lambda batch: model(batch["x"][:, None].float())

    def evaluating(ctx):
        model.eval()
        return as_it_is(ctx)

    hr.predict(as_it_is, numbers(), out, workers=0)
    for new_rows in (200, 0):
        assert hr.predict(evaluating, numbers(), tmp_path / "eval", workers=0).new_rows == new_rows
    assert_refused(out, "a model with other weights", as_it_is, numbers())


def test_a_model_of_another_library_is_known_by_its_file(tmp_path, out):
    def make(_ctx):
        weights, without_weights = np.load(tmp_path / "weights.npy"), torch.nn.ReLU()
        return lambda batch: without_weights(batch["x"] * weights[0])

    for _ in range(2):
        np.save(tmp_path / "weights.npy", [2])
        hr.predict(make, numbers(), out, workers=0)
    np.save(tmp_path / "weights.npy", [3])
    assert_refused(out, "another version of the file '.*weights.npy'", make, numbers())


def test_looking_at_a_map_leaves_the_programs_classes_alone(out):
    class Shift:
        def __call__(self, row):
            return row

    method = Shift.__call__
    hr.predict(doubling, numbers().map(Shift(), processes=0), out, workers=0)
    assert Shift.__call__ is method


PROGRAM = """
    import numpy as np, torch
    sys.stderr = sys.stdout
    model = torch.nn.Linear(1, 1)
    torch.nn.init.ones_(model.weight), torch.nn.init.zeros_(model.bias)
    words = {"a", "b", "c"}
    class Rows:
        def __len__(self): return 20
        def __getitem__(self, index): return np.float32([index + len(words)])
    def make(ctx):
        return lambda batch: model(batch["x"])
    data = hr.from_torch(Rows(), processes=0).map(lambda sample: {"x": sample}, processes=0)
    data = data.filter(lambda row: len(words) > 0)
    print(hr.predict(make, data, sys.argv[1], config={"words": words}, workers=0).new_rows)
"""


def test_another_process_knows_the_same_model_and_unversioned_maps(run_python, out):
    assert run_python(PROGRAM, out).endswith("\n20")
    parts_of(out)[3].unlink()
    assert run_python(PROGRAM, out).endswith("\n2")


def test_a_folder_of_the_first_format_is_continued(out):
    shutil.copytree(ROOT / "tests/python/fixtures/parts_v1", out)
    assert numbers(20).write_parquet(out).new_rows == 18
    assert hr.read_parquet(out)[:]["x"].tolist() == list(range(0, 60, 3))


@pytest.mark.parametrize("name", ["notes.txt", "part-000.parquet", "part-7.parquet", "day=1/a.txt"])
@pytest.mark.parametrize("beside_parts", [False, True])
def test_a_file_of_someone_else_is_refused(out, name, beside_parts):
    if beside_parts:
        hr.predict(doubling, numbers(), out, workers=0)
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"id": range(20), "y": range(20)}), out / name)
    message = f"holds '{name.split('/')[0]}', which Headrace has not written"
    assert_refused(out, message, doubling, numbers())


def test_a_damaged_part_is_named_and_left(out):
    hr.predict(doubling, numbers(), out, workers=0)
    os.truncate(out / "part-020.parquet", 100)
    assert_refused(out, "cannot read .*part-020.parquet.*Remove that file", doubling, numbers())


def test_the_folder_of_the_data_or_a_file_cannot_take_the_results(table_folder, table):
    assert_refused(table_folder, "holds 'part-0.parquet'", doubling, table)
    with pytest.raises(hr.ArgumentError, match="is a file. Pass a folder"):
        hr.predict(doubling, table, table_folder / "part-0.parquet")


def test_hidden_files_do_not_matter_and_stay(out):
    out.mkdir()
    (out / ".gitignore").write_text("*")
    hr.predict(doubling, numbers(), f"{out}/", workers=0)
    assert (out / ".gitignore").read_text() == "*"
    assert_doubled(out)


def test_a_folder_in_use_is_refused(tmp_path, out):
    def intrude():
        with pytest.raises(hr.StateError, match="is being written by another program"):
            numbers().write_parquet(out)

    recorder = Recorder(tmp_path, {0: intrude, 199: intrude})
    hr.predict(recorder.make, numbers(), out, workers=0)
    assert recorder.reached(199)
    assert_doubled(out)
