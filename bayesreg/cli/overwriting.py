"""Refusing to put a saved fit or a report in the place of some other kind of file."""

from collections.abc import Callable
from pathlib import Path

from bayesreg.report.page import is_report
from bayesreg.results.storage import is_saved_fit
from bayesreg.support.files import check_writable


def check_replaceable(*, save: Path | None = None, report: Path | None = None) -> None:
    """Refuse, before any long work, to replace anything but an older output of the same kind."""
    _check(save, is_saved_fit, "a saved bayesreg fit")
    _check(report, is_report, "a bayesreg report")


def _check(path: Path | None, is_same_kind: Callable[[Path], bool], kind: str) -> None:
    if path is None:
        return
    target = check_writable(path)
    if target.exists() and target.stat().st_size and not is_same_kind(target):
        raise FileExistsError(
            f"{path} exists and is not {kind}, so it will not be replaced. Choose another name, "
            "or delete the file first."
        )
