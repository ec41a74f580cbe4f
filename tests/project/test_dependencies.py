"""What pyproject.toml declares is what the package imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from testbed.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def declared():
    """The requirements of the package, and of the extras that `all` names."""
    extras = PROJECT["optional-dependencies"]
    optional = [line for extra in Requirement(extras["all"][0]).extras for line in extras[extra]]
    return [Requirement(line) for line in PROJECT["dependencies"] + optional]


def imported():
    """Top-level modules, wherever in a file the import stands."""
    modules = set()
    for path in (ROOT / "monitor").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - {"monitor", *sys.stdlib_module_names}


def test_the_declared_libraries_are_the_imported_ones():
    owners = packages_distributions()
    used = {canonicalize_name(owners[module][0]) for module in imported()}
    assert used == {canonicalize_name(requirement.name) for requirement in declared()}


def test_each_has_a_lower_bound_for_ci_to_run_on():
    assert [str(it) for it in declared() if ">=" not in {part.operator for part in it.specifier}] == []
