import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.data.tables import Encoder
from reports.datasets import ames, hitters

N = 60
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": rng.normal(size=N),
        "colour": rng.choice(["red", "green", "blue"], N, p=[0.5, 0.3, 0.2]),
        "new": rng.random(N) < 0.5,
        "side": rng.choice(["left", "right"], N, p=[0.7, 0.3]),
    }
)
Y = 3 + TABLE["size"] + (TABLE.colour == "red") - (TABLE.side == "left") + rng.normal(size=N)


def ridge(**options):
    return br.BayesianRegressor(br.Normal(lam=7.0), draws=10, **options)


def test_columns_are_named_and_grouped():
    encoder = Encoder.learn(TABLE)
    colours = "colour[blue]", "colour[green]", "colour[red]"
    assert encoder.names == ("size", *colours, "new", "side[right]")
    assert encoder.groups.tolist() == [0, 1, 1, 1, 2, 3]


def test_a_table_is_fitted_as_its_hand_made_dummies_are():
    dummies = pd.get_dummies(TABLE).drop(columns="side_left")
    expected = Ridge(7.0).fit(dummies, Y)
    fit = ridge(standardize=False).fit(TABLE, Y)
    assert_allclose(fit.predict(TABLE), expected.predict(dummies))
    assert_allclose(fit.intercept_, expected.intercept_)


def test_an_unpenalised_category_gets_contrasts_that_compare_levels_with_their_mean():
    fit = br.BayesianRegressor("flat", draws=10).fit(TABLE[["colour"]], Y)
    means = Y.groupby(TABLE.colour).mean()
    assert fit.coef_names_.tolist() == ["colour[blue - mean]", "colour[green - mean]"]
    assert_allclose(fit.coef_, (means - means.mean())[:2])


def test_a_dict_of_penalty_factors_spares_a_whole_category():
    prior = br.Normal(lam=1e14)
    fit = br.BayesianRegressor(prior, penalty_factor={"colour": 0}, draws=10).fit(TABLE, Y)
    dummies = pd.get_dummies(TABLE.colour)
    assert_allclose(fit.predict(TABLE), LinearRegression().fit(dummies, Y).predict(dummies))


@pytest.mark.parametrize(
    "factors", [[1, 2, 1, 0], {"side": 0, "colour": 2}, pd.Series({"side": 0, "colour": 2})]
)
def test_penalty_factors_come_by_position_or_by_name(factors):
    assert Encoder.learn(TABLE, factors).factors(factors).tolist() == [1, 2, 2, 2, 1, 0]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("factors", [None, {"colour": 0, "side": 0}])
@pytest.mark.parametrize(
    ("prior", "method"), [(br.Normal(tau=0.5), "sample"), (br.Laplace(lam=3.0), "map")]
)
def test_the_order_of_levels_does_not_change_predictions(
    fit_intercept, standardize, factors, prior, method
):
    renamed = TABLE.replace({"red": "a red", "left": "the left"})
    model = br.BayesianRegressor(prior, method=method, draws=10, penalty_factor=factors)
    model.set_params(fit_intercept=fit_intercept, standardize=standardize)
    expected = model.fit(TABLE, Y).predict(TABLE)
    assert_allclose(model.fit(renamed, Y).predict(renamed), expected, atol=1e-7)


FORMS = {
    "object": TABLE.astype({"colour": object, "new": object}),
    "categorical": TABLE.astype({"colour": "category", "side": "category"}),
    "unused level": TABLE.astype({"colour": pd.CategoricalDtype(["red", "z", "green", "blue"])}),
    "nullable": TABLE.convert_dtypes(),
    "arrow": TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas(TABLE),
    "polars categorical": pl.from_pandas(TABLE).cast({"colour": pl.Categorical}),
    "polars enum": pl.from_pandas(TABLE).cast({"colour": pl.Enum(["blue", "green", "red"])}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_a_table_is_encoded_alike(form):
    encoder = Encoder.learn(TABLE)
    assert Encoder.learn(form) == encoder
    assert_array_equal(encoder.transform(form), encoder.transform(TABLE))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_prediction_matches_by_name_and_ignores_extra_columns(convert):
    fit = ridge().fit(TABLE, Y)
    cluttered = TABLE.iloc[:, ::-1].assign(day=pd.Timestamp("2020"), gap=np.nan)
    assert_array_equal(fit.predict(convert(cluttered)), fit.predict(TABLE))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.drop(columns="new"), "lacks the column 'new'"),
        (TABLE.assign(colour="mauve"), "'colour' has the level 'mauve', which the fit never saw"),
        (TABLE.assign(colour=1.0), "'colour' has the level '1'"),
        (TABLE.assign(size="big"), "'size' must be numeric, but holds text such as 'big'"),
        (TABLE.assign(side=None), "missing .* 60 rows, in column 'side'"),
        (TABLE.to_numpy(), "must be a data frame"),
        (pd.concat([TABLE, TABLE["size"]], axis=1), "duplicate column names: 'size'"),
    ],
)
def test_a_table_that_does_not_match_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        Encoder.learn(TABLE).transform(table)


def test_codes_are_the_same_levels_as_integers_floats_or_text():
    codes = pd.DataFrame({"ward": [10, 2, 3, 2]})
    encoder = Encoder.learn(codes.astype("category"))
    assert encoder.names == ("ward[2]", "ward[3]", "ward[10]")
    for dtype in (int, float, str):
        assert encoder.transform(codes.astype(dtype)).argmax(axis=1).tolist() == [2, 0, 1, 0]


def test_an_ordered_category_keeps_its_order():
    grade = pd.Categorical(["high", "low", "mid"], ["low", "mid", "high"], ordered=True)
    category = Encoder.learn(pd.DataFrame({"grade": grade})).categories["grade"]
    assert category.levels == ("low", "mid", "high")


def test_a_level_seen_only_at_zero_weight_is_dropped_with_its_rows():
    kept = TABLE.colour != "blue"
    weighted, dropped = ridge().fit(TABLE, Y, kept * 1.0), ridge().fit(TABLE[kept], Y[kept])
    assert_allclose(weighted.coef_, dropped.coef_)


DAYS = pd.date_range("2021-03-01", periods=12)
DISGUISES = {
    "stray n/a": ([*map(str, range(200)), "n/a"], r"looks numeric.*'n/a'.*pd\.to_numeric"),
    "stray n/a among few values": (["1", "2", "3", "n/a"] * 30, "looks numeric.*'n/a'"),
    "mostly n/a": (["n/a"] * 100 + ["1.5", "2.5", "7"], "looks numeric.*'n/a'"),
    "numbers and a word": (np.array([1.5, 2.5, 4, "?"] * 30, object), r"looks numeric.*'\?'"),
    "thousands": (["950", "1,234", "12"] * 30, "looks numeric.*because of '1,234'"),
    "decimal commas": (["1,5", "2,25", "0,1"] * 30, "looks numeric"),
    "money": (["$5", "$1,200.50", "($3)"] * 30, "looks numeric"),
    "percentages": (["5%", "12.5 %", "-1%"] * 30, "looks numeric"),
    "detection limit": (["<0.5", "0.7", "1e3"] * 30, "looks numeric.*'<0.5'"),
    "units": ([f"{k} kg" for k in range(12)] * 30, "looks numeric"),
    "numbers as text": (["1", "2", "3"] * 30, "looks numeric"),
    **{
        form: (list(DAYS.strftime(form)) * 30, "dates or times.*days since")
        for form in ["%Y-%m-%d", "%d/%m/%Y", "%d.%m.%y", "%b %d, %Y", "%d-%b", "%Y-%m-%dT%H:%M"]
    },
    "months": ([f"2020-{k:02}" for k in range(1, 13)] * 30, "dates or times"),
    "a dozen IDs": ([f"P{k}" for k in range(12)], "ID or free text, with 12 values such as 'P0'"),
    "IDs seen twice": ([f"P{k}" for k in range(40)] * 2, "ID or free text"),
    "IDs seen often": ([f"P{k}" for k in range(300)] * 20, "ID or free text, with 300"),
    "many IDs": ([f"P{k}" for k in range(5000)], "1,000 or more"),
}


@pytest.mark.parametrize(("values", "message"), DISGUISES.values(), ids=DISGUISES)
def test_text_that_is_no_category_is_refused_unless_its_dtype_says_so(values, message):
    table = pd.DataFrame({"odd": values})
    with pytest.raises(ValueError, match=rf"Column 'odd' .*{message}.*astype\('category'\)"):
        Encoder.learn(table)
    assert len(Encoder.learn(table.astype("category")).names) == len(set(values))


@pytest.mark.parametrize(
    "levels",
    [
        ["None", "NA", "n/a", "Brick"],
        ["18-24", "25-34", "35-44", "45+"],
        ["1st", "2nd", "3rd", "crew"],
        ["March", "April", "May"],
        ["1Story", "2Story", "1.5Fin", "SLvl"],
        [f"State {k}" for k in range(50)],
    ],
)
def test_real_categories_are_accepted(levels):
    encoder = Encoder.learn(pd.DataFrame({"kind": levels * 10}))
    assert set(encoder.categories["kind"].levels) == set(levels)


@pytest.mark.parametrize("load", [ames, hitters])
def test_real_tables_are_accepted_as_plain_text(load):
    table = load()[0]
    text = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
    assert Encoder.learn(text).transform(text).shape == (
        len(table),
        len(Encoder.learn(table).names),
    )


def test_state_survives_json():
    encoder = Encoder.learn(TABLE, {"colour": 0}, fit_intercept=False).subset([3, 1])
    assert Encoder.from_state(json.loads(json.dumps(encoder.to_state()))) == encoder


def test_a_subset_takes_the_whole_table_or_its_own_columns():
    encoder = Encoder.learn(TABLE)
    expected = encoder.transform(TABLE)[:, [1, 2, 3, 5]]
    for table in (TABLE, TABLE[["side", "colour"]]):
        assert_array_equal(encoder.subset([3, 1]).transform(table), expected)
    x = rng.normal(size=(3, 12))
    part = Encoder.learn(x).subset([10, 2])
    assert_array_equal(part.transform(x), x[:, [2, 10]])
    assert_array_equal(part.transform(x[:, [2, 10]]), x[:, [2, 10]])
    assert_array_equal(part.transform(sparse.coo_matrix(x)).toarray(), x[:, [2, 10]])


@pytest.mark.parametrize("columns", [["wide"], ["wide", "label"]])
def test_polars_128_bit_integers_are_numbers(columns):
    wide = pl.Series([1, 2, 2**70, 5], dtype=pl.Int128)
    frame = pl.DataFrame({"wide": wide, "label": list("abab")})[columns]
    rows = read_dataset(frame, wide, wide.to_frame()).rows
    for found in (rows.x[:, 0], rows.y, rows.weights):
        assert found.tolist() == [1, 2, 2.0**70, 5]


def test_arrow_string_views_are_labels():
    table = pa.table({"x": [1.0, 2, 3, 4], "label": pa.array(list("abab"), pa.string_view())})
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    for X in (table, frame):
        data = read_dataset(X, frame["label"], labels=True)
        assert data.rows.x.tolist() == [[1, 0], [2, 1], [3, 0], [4, 1]]
        assert data.classes == ("a", "b")
