import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from bayesreg.cli.app import app


class Printed(NamedTuple):
    stdout: str
    stderr: str


def run(command, status=0):
    """Run a command. The oldest Typer's own runner would mix the two streams."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stopped:
        app(shlex.split(command))
    assert stopped.value.code == status, err.getvalue()
    return Printed(out.getvalue(), err.getvalue())
