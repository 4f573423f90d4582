"""The folders of docs/architecture.md stay small, and calls between them go one way."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

import argsortd
from support.daemon import ROOT

PACKAGE = ROOT / "api/python/argsortd"
C_FILES = [path for top in ("core", "api", "daemon") for path in (ROOT / top).rglob("*.[ch]")]
PYTHON_FILES = list(PACKAGE.rglob("*.py"))


def includes(path):
    for name in re.findall(r'^#include "((?:core|api|daemon)/[^"]+)"', path.read_text(), re.M):
        yield ROOT / name


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for target in [base / each.name for each in node.names] if base.is_dir() else [base]:
                yield target if target.with_suffix(".py").exists() else base / "__init__"


@pytest.mark.parametrize(
    "files, uses", [(C_FILES, includes), (PYTHON_FILES, imports)], ids=["C", "Python"]
)
def test_no_module_depends_on_itself_through_another(files, uses):
    graph = defaultdict(set)
    for path in files:
        graph[path.with_suffix("")] |= {each.with_suffix("") for each in uses(path)} - {
            path.with_suffix("")
        }
    assert len(list(TopologicalSorter(graph).static_order())) > 30


def test_no_c_folder_depends_on_itself_through_another():
    graph = defaultdict(set)
    for path in C_FILES:
        graph[path.parent] |= {each.parent for each in includes(path)} - {path.parent}
    assert next(TopologicalSorter(graph).static_order()) == ROOT / "core/base"


def test_no_folder_has_more_than_16_modules():
    modules = defaultdict(set)
    for path in C_FILES + PYTHON_FILES:
        modules[path.parent].add(path.stem)
    for path in (ROOT / "shaders").rglob("*.*"):
        modules[path.parent].add(path.stem)
    assert {str(folder) for folder, stems in modules.items() if len(stems) > 16} == set()


def test_only_documented_names_are_public():
    manual = (ROOT / "docs/python.md").read_text()
    public = [name for name in dir(argsortd) if not name.startswith("_")]
    assert sorted(public) == sorted(argsortd.__all__)
    assert [name for name in public if not re.search(rf"[`.]{name}\b", manual)] == []
