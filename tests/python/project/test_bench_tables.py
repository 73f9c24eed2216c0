"""The benchmark of five kinds of table: Headrace and Polars do the same work in it."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest

from bench import table_files
from bench.cases import table_kinds
from bench.contestants.kind_work import BUCKETS, WORK, Work

pytest.importorskip("polars")

ROWS = 12 * table_files.FILES


def rows_made_by(contestant, variant, monkeypatch):
    """Runs it, and returns a dict of arrays for each row of the batches that it checks."""
    rows, check = [], Work.checked_rows

    def record(work, batch):
        columns = dict(batch)
        if work.tokens:
            values, offsets = batch["tokens"]
            columns["tokens"] = np.split(values, offsets[1:-1])
        rows.extend(
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        )
        return check(work, batch)

    module, name = contestant.function.split(".")
    function = getattr(importlib.import_module(f"bench.contestants.{module}"), name)
    with monkeypatch.context() as patch:
        patch.setattr(Work, "checked_rows", record)
        assert function(**contestant.arguments, **variant).rows == len(rows) == ROWS
    return rows


def comparable(row):
    """Each library has its own hash function."""
    return sorted((name, it.dtype.name, it.tobytes()) for name, it in row.items() if name != "c")


def assert_hashes_of_the_same_words(rows, others):
    """Equal words share a bucket in both, and two other words may do so by chance."""
    hashes, other_hashes = (np.array([row["c"] for row in it]).T for it in (rows, others))
    assert 0 <= hashes.min() < hashes.max() < BUCKETS
    for ours, theirs in zip(hashes, other_hashes, strict=True):
        pairs = set(zip(ours, theirs, strict=True))
        assert len(pairs) <= min(len(set(ours)), len(set(theirs))) + 1


@pytest.mark.parametrize("kind", WORK)
def test_headrace_and_every_variant_of_polars_make_the_same_rows(tmp_path, monkeypatch, kind):
    monkeypatch.setitem(table_kinds.TABLES, kind, table_kinds.TABLES[kind]._replace(rows=ROWS))
    case = table_kinds.first_epoch(kind, SimpleNamespace(work_dir=tmp_path, quick=False))
    made = [
        sorted(rows_made_by(contestant, variant, monkeypatch), key=comparable)
        for contestant in case.contestants
        if contestant.name.startswith(("Headrace", "Polars"))
        for variant in contestant.variants
    ]
    assert len(made) >= 2 + 3
    for rows in made:
        assert list(map(comparable, rows)) == list(map(comparable, made[0]))
        if WORK[kind].categories:
            assert_hashes_of_the_same_words(rows, made[0])
