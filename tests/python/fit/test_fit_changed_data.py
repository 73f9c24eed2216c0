"""A run that resumes on a table with new commits, or on other arrays."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from deltalake import DeltaTable, write_deltalake

import headrace as hr


def train(ctx):
    ctx.attach(model=torch.nn.Linear(1, 1))
    for _ in ctx.epochs(ctx.config["epochs"]):
        ctx.report(total=ctx.sum(sum(int(batch["n"].sum()) for batch in ctx.data["train"])))


def totals(dataset, epochs, folder, workers):
    loader = hr.Loader(dataset, global_batch_size=2, shuffle=True)
    result = hr.fit(train, config={"epochs": epochs}, data=loader, storage=folder, workers=workers)
    return [report["total"] for report in result.history]


def test_a_run_keeps_to_its_version_of_a_table(tmp_path):
    table, run = tmp_path / "table", tmp_path / "run"
    write_deltalake(table, pa.table({"n": [1, 2, 3], "key": list("aab")}), partition_by=["key"])
    assert totals(hr.read_delta(table), 1, run, workers=1) == [6]
    write_deltalake(table, pa.table({"n": [10], "key": ["a"]}), mode="append")
    with pytest.warns(UserWarning, match="ignores 1 new file"):
        assert totals(hr.read_delta(table), 2, run, workers=0) == [6, 6]
    DeltaTable(table).delete("n = 1")
    with pytest.raises((hr.TrainingError, hr.CursorError), match="other data"):
        totals(hr.read_delta(table), 3, run, workers=0)
    assert totals(hr.read_delta(table, version=0), 3, run, workers=0) == [6, 6, 6]


def test_a_run_resumes_only_on_the_same_arrays(tmp_path):
    def arrays(first):
        return hr.from_numpy(n=np.arange(first, first + 4), wide=np.zeros((4, 2**16)))

    assert totals(arrays(0), 1, tmp_path, workers=1) == [6]
    with pytest.raises((hr.TrainingError, hr.CursorError), match="other values"):
        totals(arrays(1), 2, tmp_path, workers=0)
    assert totals(arrays(0), 2, tmp_path, workers=0) == [6, 6]
