"""Mypy gives the same result in a new environment as in one that has run the tests."""

import ast
import re
import sys

import pytest

from paths import ROOT

tomllib = pytest.importorskip("tomllib")

# Every environment has these, from environment.yml or from the group "plain".
ALWAYS_INSTALLED = {"PIL", "numpy", "pytest", "torch", "typing_extensions"}


def imported_libraries(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def test_mypy_skips_each_library_that_a_new_environment_lacks():
    mypy = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]
    left_out = re.compile("|".join([r"^\.", *mypy["exclude"]]))
    folders = [it for it in ROOT.iterdir() if it.is_dir() and not left_out.match(f"{it.name}/")]
    imported = {
        library
        for folder in folders
        for path in folder.rglob("*.py")
        for library in imported_libraries(path)
    }
    ours = {"headrace", *(folder.name for folder in folders)}
    skipped = {name.removesuffix(".*") for it in mypy["overrides"] for name in it["module"]}
    assert imported - sys.stdlib_module_names - ours - skipped == ALWAYS_INSTALLED
