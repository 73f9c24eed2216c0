"""A notebook's cells are in no file, and yet a traceback from another process shows their lines."""

import linecache
import pickle

import numpy as np
import pytest

import headrace as hr

HELPERS = """
class Scaler:
    def __call__(self, row):
        return {"x": row["x"] * row["scale of é"]}

password = "hunter2"

def scale(row):
    return Scaler()(row)  # in the first cell
"""
TRAIN = """
def train(ctx):
    def inner():
        return scale({"x": 1})  # in the second cell
    inner()
"""


@pytest.fixture
def notebook(monkeypatch):
    """Runs two cells as IPython does, and returns their names."""
    names = {"__name__": "__main__"}
    for number, cell in enumerate([HELPERS, TRAIN]):
        file = f"/tmp/ipykernel_0/{number}.py"
        monkeypatch.setitem(linecache.cache, file, (len(cell), None, cell.splitlines(True), file))
        exec(compile(cell, file, "exec"), names)
    return names


def assert_has_both_cells(text):
    assert 'return scale({"x": 1})  # in the second cell' in text
    assert "return Scaler()(row)  # in the first cell" in text
    assert 'row["x"] * row["scale of é"]' in text


@pytest.mark.contract
def test_a_workers_traceback_has_the_lines_of_every_cell(notebook):
    with pytest.raises(hr.TrainingError) as failure:
        hr.fit(notebook["train"], max_failures=0)
    assert_has_both_cells(str(failure.value))


@pytest.mark.filterwarnings("ignore:.*never reported")
def test_a_trials_traceback_has_them(notebook):
    [trial] = hr.tune(notebook["train"], space={}, metric="loss", max_failures=0).trials
    assert_has_both_cells(trial.error)


def test_a_mapped_functions_traceback_has_them(notebook):
    scale = notebook["scale"]
    rows = hr.from_numpy({"x": np.arange(200)}).map(
        lambda row: scale(row) if row["x"] == 150 else row
    )
    with pytest.raises(hr.DataError) as failure:
        list(hr.Loader(rows, batch_size=50))
    assert 'row["x"] * row["scale of é"]' in str(failure.value)


def test_a_worker_has_a_functions_source_to_its_last_line(monkeypatch):
    source = """def train(ctx):
    import inspect
    return max(
        [inspect.getsource(train)],
    )
"""
    file, cell, names = "/tmp/ipykernel_0/2.py", source + "other = 1\n", {"__name__": "__main__"}
    monkeypatch.setitem(linecache.cache, file, (len(cell), None, cell.splitlines(True), file))
    exec(compile(cell, file, "exec"), names)
    assert hr.fit(names["train"], max_failures=0).value == source


def test_the_rest_of_a_cell_stays_out_of_a_pickle_and_in_this_process(notebook):
    rows = hr.from_numpy({"x": np.arange(2), "scale of é": np.arange(2)}).map(notebook["scale"])
    pickled = pickle.dumps(rows)
    assert (b"# in the first cell" in pickled, b"hunter2" in pickled) == (True, False)
    pickle.loads(pickled)
    assert "".join(linecache.getlines("/tmp/ipykernel_0/0.py")) == HELPERS
