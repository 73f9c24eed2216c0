"""Tables in which every value follows from its row's id, and ways to check loaders against them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr


def text_of(row):
    """Mostly short, sometimes empty, and now and then larger than a scatter's write buffer."""
    return f"{row:05}" * (60_000 if row % 499 == 7 else row % 13)


def write_numbered(folder, rows, *, width=3, text=False, files=1, **options):
    """Small files whose rows take `width` more int64 values once they are read."""
    folder.mkdir(exist_ok=True)
    for part, ids in enumerate(np.array_split(np.arange(rows), files)):
        columns = {"id": ids, "next": ids + 1}
        if text:
            columns["text"] = pa.array(map(text_of, ids), pa.string())
        pq.write_table(pa.table(columns), folder / f"{part:05}.parquet", **options)
    return hr.read_parquet(folder).stack("x", ["next"] * width)


def checked_steps(batches):
    """The ids of each batch, whose values must be those of its rows."""
    steps = []
    for batch in batches:
        assert np.array_equal(batch["id"], batch.ids)
        assert (batch.ids + 1 == batch["x"].T).all()
        if "text" in batch:
            assert batch["text"] == [text_of(row) for row in batch.ids]
        steps.append(batch.ids.tolist())
    return steps


def assert_steps_as_in_memory(dataset, strategy, order, *, state=None, **resources):
    """Compares two passes with those of a row store, and returns the loader's statistics."""
    with (
        hr.Loader(dataset, **order, **resources) as loader,
        hr.Loader(dataset.select(["id"]).cache(), **order) as plain,
    ):
        if state:
            loader.load_state_dict(state)
            plain.load_state_dict(state)
        for _ in range(2):
            assert checked_steps(loader) == [batch["id"].tolist() for batch in plain]
        assert (loader.stats()["strategy"], plain.stats()["strategy"]) == (strategy, "row store")
        return loader.stats()


def state_after(dataset, steps, **options):
    with hr.Loader(dataset, **options) as loader:
        batches = iter(loader)
        for _ in range(steps):
            next(batches)
        return loader.state_dict()


def advised_memory(dataset, **options):
    """The budget that the error for a tiny one names."""
    with pytest.raises(hr.BudgetError, match="too small") as error:
        next(iter(hr.Loader(dataset, memory="16KiB", **options)))
    return re.search("memory='(.+?)'", str(error.value))[1]
