import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

import bayesreg as br
from bayesreg import fitting
from bayesreg.data.intake import read_dataset

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(12, 3)), columns=["age", "dose", "mass"])
Y = pd.Series(rng.normal(size=12), name="score")
ONES = np.ones(12)


def spoiled(values, value, *places):
    copy = np.array(values, dtype=object if isinstance(value, str) else float)
    for place in places:
        copy[place] = value
    return pd.DataFrame(copy, columns=values.columns) if hasattr(values, "columns") else copy


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(fitting, "check_model", lambda *_: pytest.fail("The work started."))


BAD_DATA = {
    "NaN": (
        {"X": spoiled(X, np.nan, (0, 1), (3, 1), (3, 2))},
        r"missing values \(NaN\) in 2 rows, in columns 'dose' \(2\), 'mass' \(1\)",
    ),
    "infinity": ({"X": spoiled(X, -np.inf, (5, 0))}, r"infinite .* 1 row, in column 'age'"),
    "opposite infinities": (
        {"X": spoiled(spoiled(X, -np.inf, (5, 0)), np.inf, (6, 0))},
        "infinite .* 2 rows",
    ),
    "NaN in an array": ({"X": spoiled(X.to_numpy(), np.nan, (0, 2))}, "1 row, in column 'x2'"),
    "NaN when sparse": (
        {"X": sparse.csr_array(spoiled(X.to_numpy(), np.nan, (0, 2), (4, 2)))},
        "2 rows, in column 'x2'",
    ),
    "masked": ({"X": np.ma.masked_equal(X.to_numpy(), X.iloc[2, 1])}, "1 row, in column 'x1'"),
    "pd.NA": ({"X": X.assign(k=pd.array([None, *range(11)], "Int64"))}, "1 row, in column 'k'"),
    "polars null": ({"X": pl.DataFrame({"k": [None, *range(11)]})}, "1 row, in column 'k'"),
    "null boolean": ({"X": pl.DataFrame({"k": [None] + [True] * 11})}, "1 row, in column 'k'"),
    "missing level": (
        {"X": X.assign(k=[None, *"abc"] * 3)},
        r"3 rows, in column 'k' \(3\)\..*keep_default_na=False",
    ),
    "empty column": ({"X": X.assign(k=None)}, "12 rows, in column 'k'"),
    "NaN in y": ({"y": Y.mask(Y.index < 4)}, "y has missing .* 4 rows, in column 'score'"),
    "NaN in weights": ({"sample_weight": spoiled(ONES, np.nan, 1)}, "sample_weight has missing"),
    "infinite offset": ({"offset": spoiled(ONES, -np.inf, 1)}, "offset has infinite .* 1 row"),
    "short y": ({"y": Y[:9]}, "X has 12 rows but y has 9"),
    "short weights": ({"sample_weight": ONES[:5]}, "12 rows but sample_weight has 5"),
    "short offset": ({"offset": [1.0]}, "12 rows but offset has 1"),
    "no rows": ({"X": X[:0], "y": Y[:0]}, "no rows"),
    "no columns": ({"X": X[[]]}, "no columns"),
    "no weight": ({"sample_weight": 0 * ONES}, "no rows whose sample_weight is above zero"),
    "negative weights": ({"sample_weight": spoiled(ONES, -2, 1, 2)}, "negative in 2 row.*-2"),
    "no y": ({"y": None}, "y is None"),
    "text y": ({"y": spoiled(Y, "n/a", 7)}, "y must be numeric.*'n/a'.*BayesianClassifier"),
    "two responses": ({"y": X[["age", "dose"]]}, r"one value for each row.*\(12, 2\)"),
    "a vector for X": ({"X": X["age"]}, r"2D.*frame\[\['name'\]\]"),
    "ragged": ({"X": [[1.0, 2.0], [3.0]] * 6}, "same length"),
    "duplicate names": ({"X": X[["age", "dose", "age"]]}, "duplicate column names: 'age'"),
    "names that print alike": ({"X": X.set_axis([1, "1", 2], axis=1)}, "duplicate .* '1'"),
    "shuffled y": ({"y": Y[::-1]}, r"X and y have different indexes.*y\.loc\[X\.index\]"),
    "shuffled weights": ({"sample_weight": Y.abs()[::-1]}, "X and sample_weight have different"),
    "dates": ({"X": X.assign(day=pd.date_range("2020", periods=12))}, "'day' holds dates"),
    "zoned dates": ({"X": X.assign(t=pd.date_range("2020", periods=12, tz="UTC"))}, "'t' holds d"),
    "date objects": ({"X": X.assign(d=pd.date_range("2020", periods=12).date)}, "'d' holds dates"),
    "durations": ({"X": X.assign(d=pd.to_timedelta(range(12), "D"))}, "'d' holds dates or times"),
    "dates in y": ({"y": pd.date_range("2020", periods=12)}, "y holds dates"),
    "complex column": ({"X": X.assign(z=1j)}, "Complex .* 'z'"),
    "complex y": ({"y": Y + 1j}, "Complex .* y holds"),
    "text in an array": ({"X": spoiled(X.to_numpy(), "red", (0, 1))}, "'x1'.*'red'.*DataFrame"),
}


@pytest.mark.parametrize(("changes", "message"), BAD_DATA.values(), ids=BAD_DATA)
def test_bad_data_are_refused_before_any_work(no_work, changes, message):
    with pytest.raises(ValueError, match=message):
        br.BayesianRegressor().fit(**{"X": X, "y": Y} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": "score"}, r"not a column's name. Pass frame\['score'\]"),
        ({"X": X.assign(tags=[[1, 2]] * 12)}, "'tags' holds lists"),
    ],
)
def test_the_wrong_kind_of_object_is_refused(no_work, changes, message):
    with pytest.raises(TypeError, match=message):
        br.BayesianRegressor().fit(**{"X": X, "y": Y} | changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty_factor": [1, -1, 1]}, "not negative, but it is -1 for 'dose'"),
        ({"penalty_factor": {"mass": np.inf}}, "finite .* 'mass'"),
        ({"penalty_factor": [1, 1]}, "each of the 3 columns"),
        ({"penalty_factor": {"does": 0}}, "names 'does', but the columns of X are 'age', 'dose'"),
        ({"prior": br.Laplace(lam=-1.0)}, "lam must be a finite positive"),
        ({"prior": "laso"}, "'lasso'.*not 'laso'"),
        ({"standardize": "no"}, "standardize must be True or False"),
        ({"method": "MAP"}, "method must be one of"),
    ],
)
def test_bad_options_are_refused_before_any_work(no_work, options, message):
    with pytest.raises(ValueError, match=message):
        br.BayesianRegressor(**options).fit(X, Y)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (["yes"] * 12, None, "only one class, 'yes'"),
        (["yes", "no"] * 6, [1, 0] * 6, "only one class, 'yes'"),
        (list("abc") * 4, None, "3 classes: 'a', 'b', 'c'"),
        (Y, None, "continuous"),
        (["yes", "no", None] * 4, None, "missing .* 4 rows"),
        ([0, 1, np.nan] * 4, None, "missing .* 4 rows"),
        (pd.Series(["yes", 0] * 6), None, "one type"),
    ],
)
def test_a_classifier_needs_two_labels(no_work, y, weights, message):
    with pytest.raises(ValueError, match=message):
        br.BayesianClassifier().fit(X, y, weights)


def test_every_form_of_the_same_numbers_is_read_alike():
    whole = (10 * X).round().astype(int)
    forms = [
        whole.to_numpy().tolist(),
        whole.to_numpy(np.float32),
        whole.to_numpy(object),
        whole.astype("Int64"),
        whole.astype("int64[pyarrow]"),
        whole.astype(object),
        whole.map(Decimal),
        pl.from_pandas(whole),
        pl.from_pandas(whole).lazy(),
        pl.from_pandas(whole).cast(pl.Decimal(9, 2)),
        pl.from_pandas(whole).to_arrow(),
    ]
    for form in forms:
        x = read_dataset(form, pl.Series(Y)).rows.x
        assert x.dtype == np.float64
        np.testing.assert_array_equal(x, whole)


def test_a_column_of_y_is_accepted_with_its_name():
    with pytest.warns(DataConversionWarning):
        data = read_dataset(X, Y.to_frame())
    assert data.response == "score"
    np.testing.assert_array_equal(data.rows.y, Y)


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_float64_is_neither_copied_nor_masked(wrap):
    x = wrap(np.ones((20_000, 100)))
    y = np.ones(20_000)
    tracemalloc.start()
    data = read_dataset(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.shares_memory(data.rows.x, np.asarray(x))
    assert peak < x.size / 4  # A mask of X would take a byte for each entry.


def test_a_wide_frame_is_not_read_column_by_column(monkeypatch):
    frame = pd.DataFrame(np.ones((5, 2000))).add_prefix("gene").assign(count=1, flag=True)
    monkeypatch.setattr(pd.DataFrame, "_ixs", lambda *_, **__: pytest.fail("Took one column."))
    encoder = read_dataset(frame, np.ones(5)).encoder
    assert encoder.transform(frame.iloc[:, ::-1]).shape == (5, 2002)


def test_large_values_are_not_mistaken_for_infinite_ones():
    assert read_dataset(np.full((4, 1), 1e308), np.ones(4)).rows.shape == (4, 1)


@pytest.mark.parametrize("read", [read_dataset, br.path])
def test_gaps_are_found_with_or_without_a_scan(read):
    with pytest.raises(ValueError, match=r"missing .* 2 rows, in column 'dose'"):
        read(spoiled(X, np.nan, (0, 1), (3, 1)), Y)


def test_a_sparse_matrix_with_duplicate_entries_is_summed_but_left_alone():
    x = sparse.csc_array(([1.0, 2.0, 3.0], [2, 0, 2], [0, 3]), shape=(3, 1))
    data = read_dataset(x, [1.0, 2.0, 3.0])
    assert data.rows.x.data.tolist() == [2.0, 4.0]
    assert x.indices.tolist() == [2, 0, 2]


def test_a_fit_does_not_follow_later_changes_to_the_callers_arrays():
    x, y = X.to_numpy(copy=True), Y.to_numpy(copy=True)
    rows = br.BayesianRegressor("ridge", draws=10).fit(x, y).result_.data.rows
    assert not np.shares_memory(rows.x, x)
    assert not np.shares_memory(rows.y, y)
