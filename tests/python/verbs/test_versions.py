"""The results of a function with a version serve other ranks and later programs."""

import argparse
import enum
import functools
import re
import subprocess
import sys

import numpy as np
import pytest

from passes import read_all
from sample_files import ROWS

PROGRAM = """
import sys
import headrace as hr

folder, log, map_version, filter_version = sys.argv[1:]

def note(what, row):
    if row["id"] == 50:  # No verb tries its function on this row beforehand.
        with open(log, "a") as file:
            print(what, file=file)

def double(row):
    note("map", row)
    return {"id": row["id"], "double": 2 * row["id"]}

def test(row):
    note("filter", row)
    return row["double"] % 4 == 0

rows = hr.read_parquet(folder).map(double, version=map_version or None, random=False, processes=0)
rows = rows.cache().filter(test, version=filter_version or None, processes=0)
loader = hr.Loader(rows, batch_size=7, shuffle=True, seed=len(log))
print(sum(int(batch["double"].sum()) for batch in loader))
"""


@pytest.fixture
def calls(table_folder, tmp_path):
    """Runs some programs at once, and returns the calls that they made for one row."""

    def run(map_version, filter_version, programs=1):
        log = tmp_path / ("log" + "x" * len(list(tmp_path.iterdir())))
        log.touch()
        command = [sys.executable, "-c", PROGRAM, table_folder, log, map_version, filter_version]
        for process in [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(programs)]:
            assert int(process.communicate(timeout=60)[0]) == 2 * sum(range(0, ROWS, 2))
        return log.read_text().split()

    return run


def test_versions_make_each_function_run_once_on_a_host(calls):
    assert calls("1", "1", programs=2) == ["map", "filter"]
    assert calls("1", "1") == []
    assert calls("1", "2") == ["filter"]
    assert calls("1", "") == ["filter"]
    assert calls("2", "1") == ["map", "filter"]


def test_a_filter_is_not_kept_after_a_map_without_a_version(calls):
    assert calls("", "1") == calls("", "1") == ["map", "filter"]


class Scale:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, row):
        return {"n": row["id"] * self.factor}


def scale(row, factor):
    return {"n": row["id"] * factor}


def by_closure(factor):
    return lambda row: {"n": row["id"] * factor}


def by_namespace(factor):
    settings = argparse.Namespace(factor=factor)
    return lambda row: scale(row, settings.factor)


def by_dict(factor):
    config = {"factor": factor}
    return lambda row: scale(row, config["factor"])


def by_list(factor):
    factors = [factor]

    def function(row):
        made = []
        made.append(row["id"] * factors[0])
        return {"n": made[0]}

    return function


def by_array(factor):
    factors = np.full(ROWS, factor)
    return lambda row: scale(row, factors[row["id"]])


def by_pattern(factor):
    pattern = re.compile("a" * factor)
    return lambda row: scale(row, pattern.match("aaaa").end())


def by_class(factor):
    settings = type("Settings", (), {"factor": factor})
    return lambda row: scale(row, settings.factor)


def by_path(factor):
    prefix = "/" + "a" * factor
    return lambda row: scale(row, len(prefix) - 1)


def by_vocabulary(factor):
    words = {"id": 0, "other": factor}
    return lambda row: {"n": row["id"] * max(words.values())}


def scale_by(row, settings):
    return scale(row, settings.factor)


def by_helper(factor):
    settings = argparse.Namespace(factor=factor)
    return lambda row: scale_by(row, settings)


def by_enum(factor):
    factors = enum.Enum("Factors", "one two three")
    chosen = factors(factor)
    return lambda row: scale(row, list(factors).index(chosen) + 1)


def by_code(factor):
    return {2: lambda row: {"n": row["id"] * 2}, 3: lambda row: {"n": row["id"] * 3}}[factor]


@pytest.mark.parametrize(
    "make",
    [
        Scale,
        by_list,
        by_helper,
        by_enum,
        by_array,
        by_pattern,
        by_class,
        by_path,
        by_vocabulary,
        by_closure,
        by_namespace,
        by_dict,
        by_code,
        lambda f: functools.partial(scale, factor=f),
    ],
)
def test_other_functions_or_settings_with_one_version_share_no_cache(table, make):
    for factor in 2, 3:
        cached = table.map(make(factor), version="1", processes=0).cache()
        assert read_all(cached)["n"].tolist() == list(range(0, factor * ROWS, factor))


def test_a_function_of_renamed_columns_shares_no_cache(table):
    def first(batch):
        return {"n": batch["id"].astype(float)}

    for names, last in ({}, ROWS - 1), ({"id": "half", "half": "id"}, (ROWS - 1) / 2):
        cached = table.rename(names).map_batches(first, version="1", processes=0).cache()
        assert read_all(cached)["n"][-1] == last


def test_counters_and_unused_settings_do_not_change_the_key(table):
    seen, count = [], [0]

    def tokens(rate):
        config = {"factor": 2, "rate": rate}

        def function(row):
            seen.append(row["id"])
            count[0] += 1
            return scale(row, config["factor"])

        return table.map(function, version="1", processes=0).cache()

    for rate in 0.1, 0.2:
        read_all(tokens(rate))
    assert seen.count(50) == 1
