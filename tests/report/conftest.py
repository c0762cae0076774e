import html
import re

import pytest

from bayesreg.report import write_fit_report


@pytest.fixture
def text_of(tmp_path):
    """Return a function that gives a report's text, that of its figures included."""

    def text_of(fit, selection=None):
        write_fit_report(fit, tmp_path / "report.html", selection)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert len(page.encode()) < 5e6
        text = html.unescape(re.sub(r"<[^>]*>", " ", page.split("</style>", 1)[1]))
        assert not re.search(r"\bnan\b|could not be computed", text)
        return " ".join(text.split())

    return text_of


@pytest.fixture
def no_figures(monkeypatch):
    """Most of a report's time goes into its figures, which some tests have no use for."""
    for module in ("accuracy", "sampling"):
        monkeypatch.setattr(f"bayesreg.report.{module}.chart", lambda *_, **__: None)
