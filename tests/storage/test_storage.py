import datetime
import json
import re
import subprocess
import sys
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path

import arviz as az
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bayesreg as br
from bayesreg.results.storage import container, load, save
from tests.weighting import relative_fit

HERE = Path(__file__).parent
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "体重": RNG.normal(size=60),
        "km/h": RNG.normal(size=60),
        "nul\0$": RNG.random(60) < 0.5,
        "town": RNG.choice(["None", "a/b", "Zürich"], 60),
    }
)
Y = (2 * X["体重"] + (X["town"] == "a/b") + RNG.normal(size=60)).rename("y/x")
NUMBERS = X.iloc[:, :2].to_numpy()
COUNTS = RNG.poisson(np.exp(Y / 3))
SHORT = {"draws": 50, "tune": 50, "chains": 2, "check_convergence": False, "random_state": 1}


def assert_same(left, right):
    """Compare two records in every field, down to the types and the last bit."""
    if is_dataclass(left):
        assert type(left) is type(right)
        for field in fields(left):
            assert_same(getattr(left, field.name), getattr(right, field.name))
    elif isinstance(left, dict):
        assert_same(list(left.items()), list(right.items()))
    elif isinstance(left, list | tuple):
        assert type(left) is type(right)
        for pair in zip(left, right, strict=True):
            assert_same(*pair)
    elif sparse.issparse(left):
        assert_same(left.toarray(), right.toarray())
    elif isinstance(left, np.ndarray):
        assert_array_equal(left, right, strict=True)
    elif hasattr(left, "get_params"):
        assert type(left) is type(right)
        assert_same(left.get_params(), right.get_params())
    else:
        assert left == right


def regressor(prior="ridge", **options):
    return br.BayesianRegressor(prior, **SHORT | options)


@pytest.fixture(scope="module")
def fit():
    return regressor().fit(X, Y)


@pytest.fixture
def saved(fit, tmp_path):
    fit.save(tmp_path / "fit.nc", data=True)
    return tmp_path / "fit.nc"


CASES = {
    "hyperprior": (regressor(br.Laplace(tau=br.GammaPrecision(1, 1.78))), X, Y, {}),
    "infinite parameter": (regressor(br.Horseshoe(1.5, slab_scale=np.inf)), X, Y, {}),
    "contrasts": (regressor("flat", sigma=2, fit_intercept=False), X, Y, {}),
    "factors": (regressor(penalty_factor={"town": 0}), X, Y, {"sample_weight": np.arange(60) % 3}),
    "chosen penalty": (regressor(br.ElasticNet(l1_ratio=0.2), method="map"), X, Y, {}),
    "fixed shape": (regressor(likelihood=br.StudentT(np.float32(4))), NUMBERS, Y, {}),
    "offset": (regressor(likelihood="negative_binomial"), X, COUNTS, {"offset": NUMBERS[:, 1]}),
    "sparse": (regressor(), sparse.csr_array(NUMBERS * (NUMBERS > 0)), Y, {}),
    "sparse and empty": (regressor(), sparse.csr_array((60, 2)), Y, {}),
    "closed form": (regressor("flat"), X, Y, {"sample_weight": np.arange(60) % 3}),
    "weight kind": (regressor(weight_kind="relative"), X, Y, {"sample_weight": np.arange(60) / 7}),
    "huge seed": (regressor(random_state=2**70), NUMBERS, Y, {}),
}


@pytest.mark.parametrize("data", [True, False])
@pytest.mark.parametrize(("model", "x", "y", "extra"), CASES.values(), ids=CASES)
def test_loading_changes_nothing(model, x, y, extra, data, tmp_path):
    model.fit(x, y, **extra).save(tmp_path / "first.nc", data=data)
    br.load(tmp_path / "first.nc").save(tmp_path / "fit.nc", data=data)
    loaded, offset = br.load(tmp_path / "fit.nc"), extra.get("offset")
    original = model.result_
    assert_same(original, loaded.result_ if data else replace(loaded.result_, data=original.data))
    assert (loaded.weight_kind, loaded.weight_kind_) == (model.weight_kind, model.weight_kind_)
    assert loaded.summary().attrs == model.summary().attrs
    assert loaded._repr_html_() == model._repr_html_()
    assert_array_equal(loaded.predict(x, offset=offset), model.predict(x, offset=offset))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary(), check_exact=True)
    if model.method == "sample":
        assert_array_equal(*(m.predict_interval(x, offset=offset) for m in (loaded, model)))


@pytest.mark.parametrize(
    "labels",
    [
        ("no", "是"),
        (False, True),
        (-1, 7),
        (0.5, 1.5),
        (b"a", b"b"),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
    ],
    ids=repr,
)
def test_a_classifier_keeps_its_labels(labels, tmp_path):
    model = br.BayesianClassifier(br.Normal(lam=1.0), method="map")
    model.fit(X, np.array(labels)[(Y > 0).astype(int)]).save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert [(type(c), c) for c in loaded.result_.data.classes] == [(type(c), c) for c in labels]
    assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize("method", ["sample", "map"])
def test_a_fit_of_dask_data_keeps_its_summary(method, tmp_path):
    table = dd.from_pandas(X.assign(y=Y), npartitions=3)
    model = regressor(method=method).fit(table[list(X)], table["y"])
    model.save(tmp_path / "fit.nc", data=True)
    assert_same(model.result_, br.load(tmp_path / "fit.nc").result_)


def test_a_new_process_predicts_the_same_without_heavy_imports(tmp_path):
    model = regressor("lasso").fit(X, Y)
    small = model.select(folds=2).model
    model.save(tmp_path / "fit.nc")
    X.to_pickle(tmp_path / "x.pickle")
    script = """
import sys, numpy, pandas, bayesreg
fit, X = bayesreg.load("fit.nc"), pandas.read_pickle("x.pickle")
results = fit.predict(X), fit.predict_interval(X), fit.selection_.model.predict_interval(X)
numpy.save("results.npy", numpy.column_stack(results))
assert not {"pymc", "arviz", "xarray", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = model.predict(X), model.predict_interval(X), small.predict_interval(X)
    assert_array_equal(np.load(tmp_path / "results.npy"), np.column_stack(expected))
    assert_same(model.selection_, br.load(tmp_path / "fit.nc").selection_)


def test_arviz_opens_the_file(fit, saved):
    with az.from_netcdf(saved) as tree:
        beta = tree.posterior["beta"]
        assert beta.dims == ("chain", "draw", "feature")
        assert_array_equal(beta.sel(feature="体重"), fit.idata_.posterior["beta"][..., 0])
        assert_array_equal(tree.observed_data["y"], Y)
        means = az.summary(tree, var_names="sigma", round_to="none")["mean"]
        assert_allclose(means, fit.idata_.posterior["sigma"].mean())


def test_sampler_statistics_keep_their_types(fit, tmp_path):
    stats = {"diverging": np.eye(2, 50, dtype=bool), "n_steps": np.ones((2, 50), np.uint64)}
    result = replace(fit.result_, estimate=replace(fit.result_.estimate, stats=stats))
    save(result, tmp_path / "fit.nc", data=True)
    assert_same(result, load(tmp_path / "fit.nc", dict)[0])
    tree = xr.load_datatree(tmp_path / "fit.nc")
    assert_array_equal(tree.sample_stats["diverging"].values, stats["diverging"], strict=True)


@pytest.mark.parametrize("data", [True, False])
def test_warnings_weights_and_dropped_rows_are_kept(data, tmp_path):
    fit = relative_fit(X, Y, np.linspace(1, 9, 60), br.Normal(lam=1.0))
    fit = replace(fit, misfits=("One.", "Two."), estimate=replace(fit.estimate, missed_mass=0.25))
    save(fit.with_dropped([("missing values", 3)]), tmp_path / "fit.nc", data=data)
    loaded = br.load(tmp_path / "fit.nc")
    found = loaded.result_
    assert (found.misfits, found.dropped) == (("One.", "Two."), (("missing values", 3),))
    assert (found.estimate.missed_mass, found.data.weight_unit) == (0.25, pytest.approx(5))
    assert loaded.weight_kind_ == "relative"


@dataclass(frozen=True)
class Descendant(br.HalfCauchy):
    pass


def test_any_hyperprior_and_any_scalar_are_kept_and_shown(tmp_path):
    fit = regressor(br.Normal(tau=Descendant(0.5))).fit(X, Y).result_
    scalars = fit.estimate.scalars | {"new_scale": 2 * fit.estimate.scalars["tau"]}
    save(replace(fit, estimate=replace(fit.estimate, scalars=scalars)), tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.prior.tau == Descendant(0.5)
    assert_array_equal(loaded.idata_.posterior["new_scale"], scalars["new_scale"])
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "τ ~ Descendant(scale = 0.5)" in page
    assert "New scale" in page


@pytest.mark.parametrize("data", [True, False])
def test_the_file_has_the_provenance_of_idata(fit, data, tmp_path):
    fit.save(tmp_path / "fit.nc", data=data)
    tree = xr.load_datatree(tmp_path / "fit.nc")
    assert {"inference_library", "seed", "versions"} <= fit.idata_.attrs.keys()
    assert fit.idata_.attrs.items() <= tree.attrs.items()
    assert fit.idata_.posterior.attrs.items() <= tree.posterior.attrs.items()


def test_counts_are_integers_in_the_file(tmp_path):
    regressor(likelihood="poisson").fit(X, COUNTS).save(tmp_path / "fit.nc", data=True)
    y = xr.load_datatree(tmp_path / "fit.nc").observed_data["y"]
    assert_array_equal(y.values, COUNTS, strict=True)


def test_a_write_that_fails_part_way_costs_neither_the_fit_nor_the_old_file(saved):
    pytest.importorskip("resource")
    before = saved.read_bytes()
    assert len(before) > 20_000
    script = """
import resource, bayesreg
fit = bayesreg.load("fit.nc")
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    fit.save("fit.nc", data=True)
except OSError as error:
    print(error, len(fit.summary()))
"""
    command = [sys.executable, "-B", "-c", script]
    result = subprocess.run(command, cwd=saved.parent, capture_output=True, text=True, check=True)
    assert "Cannot write fit.nc: File too large 6" in result.stdout
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_over_a_file_keeps_its_permissions_and_links(fit, saved):
    saved.chmod(0o600)
    link = saved.with_name("latest.nc")
    link.symlink_to(saved)
    fit.save(link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o600


def test_bad_paths_are_named(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        fit.save(tmp_path / "absent" / "fit.nc")
    with pytest.raises(IsADirectoryError):
        fit.save(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"absent\.nc"):
        br.load(tmp_path / "absent.nc")


def test_a_subclass_is_not_saved_as_its_parent(tmp_path):
    class Mine(br.Normal):
        pass

    with pytest.raises(ValueError, match="Cannot save a Mine"):
        regressor(Mine()).fit(X, Y).save(tmp_path / "fit.nc")


def test_an_unknown_prior_is_named_and_not_imported(saved, monkeypatch):
    monkeypatch.delitem(br.priors.PRIORS, "ridge")
    with pytest.raises(ValueError, match="'ridge', which is not defined here"):
        br.load(saved)


def test_foreign_files_are_refused(tmp_path):
    X.to_pickle(tmp_path / "pickle.nc")
    (tmp_path / "empty.nc").touch()
    xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(tmp_path / "weather.nc", engine="h5netcdf")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="is not a saved bayesreg fit"):
            br.load(path)


def test_a_newer_file_is_refused(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["bayesreg_format"] = container.FORMAT_VERSION + 1
    with pytest.raises(ValueError, match="newer bayesreg, in format 3"):
        br.load(saved)


@pytest.mark.parametrize("variable", ["posterior/beta", "constant_data/x", "bayesreg/description"])
def test_one_flipped_bit_is_noticed(saved, variable):
    with h5py.File(saved) as file:
        position = file[variable].id.get_offset() + 40
    content = bytearray(saved.read_bytes())
    content[position] ^= 1
    saved.write_bytes(content)
    with pytest.raises(ValueError, match=r"damaged.*changed since"):
        br.load(saved)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused(saved, share):
    content = saved.read_bytes()
    saved.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="damaged or incomplete"):
        br.load(saved)


@pytest.mark.parametrize("name", ["version-1", "version-1-map"])
def test_version_1_files_load_for_good(name, tmp_path):
    """These files must never be written again. The JSON holds what their fits predicted."""
    expected = json.loads((HERE / "version-1.json").read_text(encoding="utf-8"))
    model, rows = br.load(HERE / f"{name}.nc"), pd.DataFrame(expected["rows"])
    if name == "version-1":
        assert_allclose(model.predict(rows), expected["mean"], rtol=1e-12)
        assert_allclose(model.predict_interval(rows), expected["interval"], rtol=1e-4)
        assert_allclose(model.selection_.model.predict(rows), expected["selected"], rtol=1e-12)
    else:
        assert model.classes_.tolist() == ["high", "low"]
        assert_allclose(model.predict_proba(rows), expected["probability"], rtol=1e-12)
    model.report(tmp_path / "report.html")
    assert "体重" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["logistic", "poisson", "weighted"])
def test_version_1_files_keep_their_rows_their_priors_and_their_frequencies(name):
    """These were written under format 1's defaults, and must never be written again either."""
    expected = json.loads((HERE / "version-1-defaults.json").read_text(encoding="utf-8"))
    model, rows = br.load(HERE / f"version-1-{name}.nc"), pd.DataFrame(expected["rows"])
    mean = model.predict_proba(rows)[:, 1] if name == "logistic" else model.predict(rows)
    assert_allclose(mean, expected[name]["mean"], rtol=1e-12)
    assert_allclose(model.predict_interval(rows, kind="mean"), expected[name]["interval"])
    kind, scale = re.fullmatch(r"(\w+)\(scale=(.*)\)", expected[name]["hyperprior"]).groups()
    assert model.result_.hyperpriors["tau"] == (kind, {"scale": pytest.approx(float(scale))})
    if name == "poisson":
        assert model.prior.slab_scale == 2.5
    assert (model.weight_kind, model.weight_kind_) == ("frequency", "frequency")
    assert model.loo(refit=False).n_data_points == (60 if name == "weighted" else 40)
