import re
from dataclasses import replace

import pytest

from bayesreg.report import fit_html, fit_page
from tests.simulation import estimator, simulate

MISFITS = ("The counts are <over-dispersed>.", "The prior hides a signal.")
PRAISE = r"\b(sound|usable|clear|clearly|passed)\b"


@pytest.mark.parametrize("method", ["sample", "map"])
def test_a_misfit_comes_first_and_nothing_is_praised(text_of, tmp_path, method):
    fit = estimator(method=method).fit(*simulate(n=200)).result_
    assert re.search(PRAISE, text_of(fit))
    text = text_of(replace(fit, misfits=MISFITS))
    lead = f"This model does not suit the data ✕ Warning: {MISFITS[0]} ✕ Warning: {MISFITS[1]}"
    assert lead in text
    assert not re.search(PRAISE, text)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r'"mark good"|"bar (up|down)"', page)

    notebook = fit_html(replace(fit, misfits=MISFITS)).split("</style>")[1]
    assert notebook.index("&lt;over-dispersed&gt;") < notebook.index("regression of")
    assert not re.search(PRAISE, notebook)


@pytest.mark.parametrize("prior", ["ridge", "lasso"])
def test_any_sampling_trouble_rules_out_a_pass(no_figures, monkeypatch, prior):
    fit = estimator(prior=prior, draws=1000).fit(*simulate(n=200)).result_
    assert fit_page.fit_page(fit, None).verdict.tone == "good"
    monkeypatch.setattr("bayesreg.report.words.sampling_trouble", lambda *_: "A mode was missed.")
    page = fit_page.fit_page(fit, None)
    assert page.verdict.lead == "Do not rely on this fit yet"
    for text in (repr(page), fit_html(fit)):
        assert "A mode was missed." in text
        assert not re.search(PRAISE, text)
