"""What pyproject.toml declares, against what the source imports and what constraints.txt pins."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: lines for name, lines in PROJECT["optional-dependencies"].items() if name not in ("all", "dev")}
DECLARED = [Requirement(line) for line in chain(PROJECT["dependencies"], *EXTRAS.values())]


def imported_packages():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.split(".")[0]


def test_all_that_we_import_is_declared():
    declared, providers = {canonicalize_name(wanted.name) for wanted in DECLARED}, packages_distributions()
    others = set(imported_packages()) - sys.stdlib_module_names - {"newsclf"}
    assert {
        name for name in others if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    } == set()


def test_every_requirement_is_pinned_within_its_bounds():
    lines = (line.split("==") for line in (ROOT / "constraints.txt").read_text().split())
    pins = {canonicalize_name(name): version for name, version in lines}
    for wanted in DECLARED:
        if not wanted.marker or wanted.marker.evaluate({"sys_platform": "linux"}):
            assert wanted.specifier.contains(pins[canonicalize_name(wanted.name)]), wanted
