import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import bayesreg
from bayesreg.numerics.cache import NEVER_COMPILED, source_digest

PACKAGE = Path(bayesreg.__file__).parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}

CALLEE = """
from bayesreg.numerics.jit import kernel

@kernel
def callee():
    return {}
"""
CALLER = """
from numba import types
from bayesreg.callee import callee
from bayesreg.numerics.jit import kernel, pointer

@kernel
def caller():
    return callee()

def step():
    return callee()

callback = pointer(step, types.int64())
print(caller(), callback.ctypes(), len(caller.stats.cache_hits), callback.cache_hits)
"""


def python(*arguments, cwd=None, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT | environment, capture_output=True, text=True
    )


def output(*arguments, **options):
    result = python(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def copy_package(folder):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(PACKAGE, folder / "bayesreg", ignore=ignore)


def test_an_upgrade_that_changes_only_a_callee_runs_the_new_code(tmp_path):
    source, home = tmp_path / "source", tmp_path / "environment"
    package = copy_package(source)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(PACKAGE.parent / name, source)
    (package / "caller.py").write_text(CALLER)
    venv.create(home)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    install = ["install", "--no-index", "--no-deps", "--no-compile", "--force-reinstall"]
    generations = []
    for release in ("1", "2"):
        (package / "callee.py").write_text(CALLEE.format(release))
        output("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / release, cwd=source)
        output("-m", "pip", "--python", home, *install, *(tmp_path / release).glob("*.whl"))
        assert output("-m", "bayesreg.caller", cwd=site) == [release, release, "0", "0"]
        generations.append({path.name for path in site.rglob("*.nb[ic]")})
    assert output("-m", "bayesreg.caller", cwd=site) == ["2", "2", "1", "1"]
    assert len(generations[0]) == len(generations[1])
    assert not generations[0] & generations[1]


@pytest.mark.parametrize(
    ("name", "recompiles"),
    [("engines/mcmc/state.py", True), ("support/arrays.py", True), ("cli/app.py", False)],
)
def test_only_an_edit_that_can_matter_changes_the_key(tmp_path, name, recompiles):
    package = copy_package(tmp_path)
    with (package / name).open("a") as file:
        file.write("\n")
    assert (source_digest(package) != source_digest(PACKAGE)) == recompiles


def test_compiled_code_cannot_reach_the_folders_that_the_key_leaves_out():
    compiled = [
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for path in PACKAGE.rglob("*.py")
        if any(line in path.read_text("utf-8") for line in ("numerics.jit import", "from numba"))
    ]
    loaded = output("-c", f"import sys, {', '.join(compiled)}; print(*sys.modules)")
    assert "bayesreg.engines.mcmc.state" in loaded
    assert not {f"bayesreg.{folder}" for folder in NEVER_COMPILED} & set(loaded)


def test_switching_the_compiler_off_gets_a_message(tmp_path):
    arguments = ["-m", "bayesreg", "fit", "data.csv", "--target", "y"]
    result = python(*arguments, cwd=tmp_path, NUMBA_DISABLE_JIT="1")
    assert result.returncode == 2
    assert result.stderr.startswith("Error: NUMBA_DISABLE_JIT is set")
