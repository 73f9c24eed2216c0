"""Private interfaces of other libraries are used in one module for each, and imported late."""

import ast
import re

import pytest

from paths import ROOT

PACKAGE = ROOT / "python" / "headrace"
ALLOWED = {
    PACKAGE / "_private_sharding.py",
    PACKAGE / "_private_torch.py",
    PACKAGE / "cluster" / "_private_ray.py",
    PACKAGE / "huggingface" / "_trainer.py",
    PACKAGE / "lakes" / "_private_deltalake.py",
    PACKAGE / "tokenizing" / "_private_libraries.py",
}
STANDARD_LIBRARY = {
    "_exit",
    "_clear",
    "_run_exitfuncs",
    "_make",
    "_asdict",
    "_replace",
    "_getframe",
    "_current_frames",
}
PRIVATE_NAME = re.compile(r"_[A-Za-z]\w*")
PRIVATE_PATH = re.compile(r"(torch|ray)(\.\w+)*\._[A-Za-z][\w.]*")


def defined_names(tree):
    """The names that a module gives to its functions, classes, variables and own attributes."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store())
            ):
                yield name


def used_names(tree):
    """Attributes, keywords, imported paths, and strings, which may be passed to `getattr`."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(attr=name):
                yield from (name, ast.unparse(node))
            case ast.keyword(arg=str(name)) | ast.Constant(value=str(name)):
                yield name
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases):
                yield from (f"{module}.{alias.name}" for alias in aliases)


def foreign_private_names(tree, own):
    """An object's type is unknown here, so any private name that is not ours counts."""
    return {
        name
        for name in used_names(tree)
        if PRIVATE_PATH.fullmatch(name) or (PRIVATE_NAME.fullmatch(name) and name not in own)
    }


def test_no_other_module_uses_a_private_name_of_pytorch_or_ray():
    trees = {path: ast.parse(path.read_text()) for path in set(PACKAGE.rglob("*.py")) - ALLOWED}
    own = set().union(*map(defined_names, trees.values()))
    # Some of PyTorch's private names, such as `_schedulers`, are also ours.
    own -= {name for path in ALLOWED for name in used_names(ast.parse(path.read_text()))}
    found = {
        str(path.relative_to(PACKAGE)): names
        for path, tree in trees.items()
        if (names := foreign_private_names(tree, own | STANDARD_LIBRARY))
    }
    assert found == {}, "move these to _private_torch.py or cluster/_private_ray.py"


@pytest.mark.parametrize(
    "source",
    [
        "tensor._version",
        "torch._C.Graph",
        "dist.distributed_c10d._world",
        "import torch._dynamo",
        "from torch import _C",
        "from ray._private.state import state",
        "importlib.import_module('torch._dynamo.trace_rules')",
        "getattr(scheduler, '_schedulers')",
        "placement_group(bundles, _soft_target_node_id=node)",
    ],
)
def test_each_way_to_reach_a_private_name_is_found(source):
    assert foreign_private_names(ast.parse(source), own=set())


def test_importing_headrace_imports_neither_pytorch_nor_ray(run_python):
    assert run_python("print(sorted({'torch', 'ray'} & sys.modules.keys()))") == "[]"
