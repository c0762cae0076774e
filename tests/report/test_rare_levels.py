from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.report import fit_html
from bayesreg.support.text import number
from tests.simulation import estimator

RNG = np.random.default_rng(0)
TOWNS = {"Alone\\'": 1, "Five": 5, "Many": 70, "Zfour": 4}
X = pd.DataFrame(
    {
        "x": RNG.normal(size=80),
        "town": np.repeat(list(TOWNS), list(TOWNS.values())),
        "status": np.where(np.arange(80) == 20, "Astronaut", "Other"),
        "is_king": (np.arange(80) == 30).astype(float),
    }
)
Y = X["x"] + 9 * X.index.isin([0, 20, 30, 76, 77, 78, 79]) + RNG.normal(size=80)
SECRETS = ("Alone", "Zfour", "Astronaut", "status[", "is_king")


def assert_discreet(text):
    assert [name for name in SECRETS if name in text] == []
    assert "town[Five" in text
    assert "4 levels with fewer than 5 rows are left out" in text


@pytest.mark.parametrize(
    "options",
    [{"prior": "lasso", "draws": 60}, {"prior": "flat"}, {"fit_intercept": False}],
    ids=["unconverged", "contrasts", "centred"],
)
def test_no_part_of_a_report_names_a_rare_level_or_gives_its_effect(text_of, tmp_path, options):
    model = estimator(**options).fit(X, Y)
    model.select(folds=2, size=4 * (model.prior != "flat"))
    named = f"The prior hides {', '.join(map(repr, model.result_.names))}."
    model.result_ = replace(model.result_, misfits=(named,))
    model.save(tmp_path / "fit.nc")
    for each in (model, br.load(tmp_path / "fit.nc")):
        text = text_of(each.result_, each.selection_).replace("status[a rare level]", "")
        assert_discreet(text)
        assert_discreet(fit_html(each.result_).replace("status[a rare level]", ""))
        assert f" {number(model.coef_[-1])} " not in text


@pytest.mark.parametrize("form", ["heavy rows", "dask"])
def test_rows_are_counted_whatever_their_weight_and_wherever_they_are(form, monkeypatch):
    if form == "dask":
        monkeypatch.setattr("bayesreg.data.reduced.SAMPLE_ROWS", 10)
        table = dd.from_pandas(X.assign(y=Y), npartitions=3)
        model = estimator().fit(table[list(X)], table["y"])
    else:
        model = estimator().fit(X, Y, np.where(X["town"] == "Many", 1, 9))
    assert_discreet(fit_html(model.result_))


@pytest.mark.parametrize("method", ["sample", "map"])
def test_a_fit_of_rare_levels_alone_still_gets_a_report(text_of, method):
    table = pd.DataFrame({"town": pd.Categorical([f"Town{k % 4}" for k in range(12)])})
    text = text_of(estimator(method=method).fit(table, Y[:12]).result_)
    assert "4 levels with fewer than 5 rows" in text
    assert "Town" not in text


def test_measurements_are_not_taken_for_rare_levels():
    x = RNG.normal(size=80)
    table = np.column_stack([1e-9 * x, 1 + 1e-9 * x[::-1], np.zeros(80), x > 0, stats.zscore(Y)])
    assert "left out" not in fit_html(estimator().fit(table, x + RNG.normal(size=80)).result_)
