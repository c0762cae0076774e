"""Imports run downward through the package's layers, so no two of its parts import each other."""

import ast
import graphlib
from pathlib import Path

import bayesreg

ROOT = Path(bayesreg.__file__).parent
LAYERS = [
    "__main__", "cli", "estimators", "equivalence", "report", "fitting", "evaluation", "classical",
    "plots", "results", "engines", "model", "likelihoods", "priors", "data", "numerics", "support",
    "errors",
]  # fmt: skip
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imports(module):
    """Return the package's modules that one imports, inside functions and for typing too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("bayesreg"):
            parent = node.module.partition(".")[2]
            names = (f"{parent}.{alias.name}".lstrip(".") for alias in node.names)
            found |= {name if name in MODULES else parent for name in names}
    return found - {"", module}


def layer(module):
    return LAYERS.index(module.split(".")[0])


def test_imports_run_downward():
    upward = [(a, b) for a in MODULES for b in imports(a) if layer(b) < layer(a)]
    assert upward == []


def test_no_modules_import_each_other():
    graph = {module: imports(module) for module in MODULES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)
