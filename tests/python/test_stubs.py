"""The type stubs against the extension module: its names, kinds of member and parameters."""

import ast
import inspect
from pathlib import Path

import pytest

import fibril
from fibril import _core

STUBS = ast.parse(Path(fibril.__file__).with_name("_core.pyi").read_text())
CLASSES = {node.name: node for node in STUBS.body if isinstance(node, ast.ClassDef)}


def declared(scope):
    members = {}
    for base in getattr(scope, "bases", []):
        if base.id.startswith("_"):  # A base that only the stubs have.
            members |= declared(CLASSES[base.id])
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            members[node.name] = node
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) != "TypeAlias":
            members[node.target.id] = node
        elif isinstance(node, ast.Assign):
            members |= {target.id: members[node.value.id] for target in node.targets}
    return members


def real_parameters(function):
    """As syntax. mypy's stubtest cannot read nanobind's signatures, and passes over them."""
    if inspect.isfunction(function):
        return ast.parse(inspect.cleandoc("\n" + inspect.getsource(function))).body[0].args
    if hasattr(function, "__nb_signature__"):
        text = function.__nb_signature__[0][0]
    else:
        text = f"def function{inspect.signature(function)}"
    return ast.parse(text.replace("\\=", "_").replace("\\", "_") + ": ...").body[0].args


def outline(parameters):
    """The keywords that a call may use, and how many positional arguments it needs and may have."""
    positional = parameters.posonlyargs + parameters.args
    keywords = [own.arg for own in parameters.args + parameters.kwonlyargs if own.arg != "self"]
    return keywords, len(positional) - len(parameters.defaults), len(positional)


@pytest.mark.parametrize("name", ["_core", *(name for name in CLASSES if name[0] != "_")])
def test_stubs_match(name):
    real = _core if name == "_core" else getattr(_core, name)
    stubs = declared(STUBS if name == "_core" else CLASSES[name])
    implied = {*dir(object), *dir(type(_core)), "__module__", "__file__", "__name__"}
    implied |= {"__loader__", "__package__", "__spec__", "__buffer__", "__release_buffer__"}
    names = {own for own in vars(real) if own not in implied and not own.startswith("__nb_")}
    assert names == stubs.keys() - implied - {"_Layer"}
    differences = {}
    for own in names:
        member, stub = vars(real)[own], stubs[own]
        if isinstance(stub, ast.AnnAssign) and ast.unparse(stub.annotation).startswith("Final"):
            assert isinstance(member, property) and member.fset is None, own
        elif isinstance(stub, ast.FunctionDef):
            assert not isinstance(member, property), own
            (keywords, *counts), (real_keywords, *real_counts) = map(
                outline, (stub.args, real_parameters(member))
            )
            if keywords not in ([], real_keywords) or counts != real_counts:
                differences[own] = (keywords, counts, real_keywords, real_counts)
    assert not differences
