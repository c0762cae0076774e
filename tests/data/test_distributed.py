import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone

import bayesreg as br
from bayesreg.data import reduced
from bayesreg.data.intake import read_dataset
from bayesreg.priors import PRIORS

N = 400
CHUNKS = (0, 150, 1, 0, 37, 90, 2, 60, 0, 60)
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 4))
Y = 1 + X @ [1.0, -2.0, 0.0, 0.3] + rng.normal(size=N)
WEIGHTS = rng.integers(0, 4, N).astype(float)
WEIGHTS[150] = 0.0  # The whole of one partition.
OFFSET = rng.normal(size=N)
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(
    site=np.sort(rng.choice(["east", "north", "west"], N)), y=Y, weight=WEIGHTS, known=OFFSET
)
PREDICTORS = [*"abcd", "site"]


def chunked(values):
    return da.from_array(values, (CHUNKS, *[3] * (values.ndim - 1)))


def partitioned(table):
    edges = np.cumsum([0, *CHUNKS])
    return dd.from_map(lambda k: table.iloc[edges[k] : edges[k + 1]], range(10), meta=table[:0])


def ridge(**options):
    return br.BayesianRegressor("ridge", draws=50, random_state=0, **options)


def assert_same_posterior(ours, expected, rtol=1e-9):
    assert_array_equal(ours.coef_names_, expected.coef_names_)
    assert_allclose(ours.coef_, expected.coef_, rtol)
    for name in ("intercept_", "sigma_", "lam_"):
        assert_allclose(getattr(ours, name), getattr(expected, name), rtol)


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, processes=True, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster, one_thread):
    with dask.config.set(scheduler=cluster):
        yield cluster


@pytest.mark.parametrize("prior", PRIORS)
def test_every_prior_gives_the_posterior_of_the_rows_in_memory(prior):
    model = br.BayesianRegressor(prior, draws=1000, check_convergence=False, random_state=0)
    expected = model.fit(X, Y, WEIGHTS, OFFSET).result_.estimate
    ours = model.fit(*map(chunked, (X, Y, WEIGHTS, OFFSET))).result_.estimate
    spread = expected.beta.std(axis=(0, 1))
    error = spread * np.sqrt(2 / expected.diagnostics.ess_bulk[:4])
    assert (np.abs(ours.mean[0] - expected.mean[0]) < 4 * error).all()
    assert_allclose(ours.beta.std(axis=(0, 1)), spread, rtol=0.1)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("prior", [br.Laplace(lam=60.0), br.Normal(lam=60.0), br.Flat()])
def test_the_mode_is_that_of_the_rows_in_memory(prior, fit_intercept):
    model = br.BayesianRegressor(prior, method="map", fit_intercept=fit_intercept)
    expected = pickle.loads(pickle.dumps(model.fit(X + 3, Y)))
    assert_same_posterior(model.fit(chunked(X + 3), Y), expected, 1e-7)


def test_folds_share_the_rows_and_choose_a_penalty():
    fit = br.BayesianRegressor(method="map", random_state=0).fit(chunked(X), chunked(Y))
    folds = fit.result_.data.source.folds
    assert sum(fold.n for fold in folds) == N
    assert all(35 <= fold.n <= 45 for fold in folds)
    assert_allclose(sum(fold.n * fold.mean for fold in folds), np.c_[X, Y].sum(axis=0))
    expected = br.BayesianRegressor(br.Laplace(lam=fit.lam_), method="map").fit(X, Y)
    assert_same_posterior(fit, expected, 1e-7)
    assert_allclose(fit.coef_, [1, -2, 0, 0.3], atol=0.2)


def test_the_rows_are_read_once():
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    both = chunked(np.c_[X, Y]).rechunk({1: -1}).map_blocks(read, meta=X[:0])
    for model in (ridge(), ridge(method="map")):
        reads.clear()
        model.fit(both[:, :4], both[:, 4]).summary()
        assert sum(reads) == N


def test_a_nearly_singular_design_keeps_the_accuracy_of_qr():
    powers = np.vander(np.linspace(0, 20, N), 6, increasing=True)[:, 1:]
    fit = br.BayesianRegressor("flat", method="map").fit(chunked(powers), 1 + powers.sum(axis=1))
    assert_allclose(fit.coef_, 1, rtol=1e-8)


def test_constant_and_duplicated_columns_fit():
    x = np.c_[X, X[:, 0], np.full(N, 0.1)]
    assert_same_posterior(ridge().fit(chunked(x), Y), ridge().fit(x, Y))


def test_sparse_blocks_fit():
    x = X * (X > 0.5)
    blocks = chunked(x).rechunk({1: -1}).map_blocks(sparse.csr_array)
    assert_same_posterior(ridge().fit(blocks, Y), ridge().fit(x, Y))


def test_the_sample_is_bounded_seeded_uniform_and_keeps_rows_whole(monkeypatch):
    monkeypatch.setattr(reduced, "SAMPLE_ROWS", 100)
    position = np.arange(N, dtype=float)
    first, again, other = (read_dataset(chunked(X), position, seed=seed) for seed in (1, 1, 2))
    assert first.is_subsampled
    assert first.rows.shape == (100, 4)
    assert_array_equal(first.rows.x, X[first.rows.y.astype(int)])
    assert_array_equal(first.rows.y, again.rows.y)
    assert set(first.rows.y) != set(other.rows.y)
    assert stats.kstest(first.rows.y / N, "uniform").pvalue > 1e-3


def test_a_fit_is_saved_summarised_and_reported_without_its_data(monkeypatch, tmp_path):
    monkeypatch.setattr(reduced, "SAMPLE_ROWS", 100)
    fit = ridge().fit(chunked(X), chunked(Y))
    assert b"dask" not in pickle.dumps(fit)
    fit.save(tmp_path / "fit.nc", data=True)
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.result_.model.problem.n == N
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    loaded.report(tmp_path / "fit.html")
    assert "sample of 100" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_gaps_are_counted_over_all_partitions():
    frame = partitioned(TABLE.assign(b=TABLE.b.mask(TABLE.index % 100 == 0)))
    with pytest.raises(ValueError, match=r"missing .* in 4 rows, in column 'b' \(4\)"):
        ridge().fit(frame[PREDICTORS], frame.y)
    with pytest.raises(ValueError, match=r"y has missing .* in 4 rows"):
        ridge().fit(frame[["a"]], frame.b)


def test_an_id_is_refused_though_each_partition_has_few_values():
    frame = partitioned(TABLE.assign(site=[f"P{k // 3}" for k in range(N)]))
    with pytest.raises(ValueError, match=r"'site' looks like an ID.* 134 values"):
        ridge().fit(frame[PREDICTORS], frame.y)


def never(block):
    pytest.fail("The data were read.")


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (br.BayesianRegressor(likelihood="poisson"), Y, "poisson likelihood needs every row"),
        (br.BayesianRegressor(likelihood="student_t"), Y, "student_t likelihood needs every row"),
        (br.BayesianClassifier(), Y > 0, "logistic likelihood needs every row"),
        (br.BayesianRegressor(), Y[:10], "400 rows but y has 10"),
        (br.BayesianRegressor(), dd.from_pandas(TABLE.y, 3), "same partitions"),
    ],
)
def test_refusals_come_before_any_data_are_read(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(chunked(X).map_blocks(never, meta=X[:0]), y)


def test_frames_whose_rows_do_not_line_up_are_refused():
    with pytest.raises(ValueError, match="different indexes"):
        ridge().fit(partitioned(TABLE)[["a"]], partitioned(TABLE[::-1]).y)


def test_prediction_is_lazy_and_checks_columns_at_once():
    fit = ridge().fit(X, Y)
    unread = chunked(X).map_blocks(never, meta=X[:0])
    assert fit.predict(unread).shape == (N,)
    assert fit.predict_interval(unread).shape == (N, 2)
    with pytest.raises(ValueError, match="X has 3 features"):
        fit.predict(unread[:, :3])


def test_a_classifier_predicts_on_dask_data():
    fit = br.BayesianClassifier(br.Normal(lam=1.0), method="map").fit(X, np.where(Y > 1, "y", "n"))
    assert_array_equal(fit.predict(chunked(X)).compute(), fit.predict(X))
    assert_allclose(fit.predict_proba(chunked(X)).compute(), fit.predict_proba(X))


def test_arrays_on_a_cluster_with_means_a_billion_times_their_spread(client):
    far = X + 1e9
    arrays = far, Y, WEIGHTS, OFFSET
    fit = ridge().fit(*map(chunked, arrays))
    assert_same_posterior(fit, ridge().fit(*arrays))
    # The subtraction is exact, so these data have the same slopes and none of the difficulty.
    assert_allclose(fit.coef_, ridge().fit(far - 1e9, Y, WEIGHTS, OFFSET).coef_, rtol=1e-9)
    lazy = fit.predict(chunked(far), chunked(OFFSET))
    assert_allclose(lazy.compute(), fit.predict(far, OFFSET), atol=1e-6)


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_parquet_files_with_categories_on_a_cluster(client, tmp_path, dtype):
    partitioned(TABLE).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path).astype({"site": dtype})
    # With a fixed penalty the category learns no scale, so the draws are exact and can be compared.
    fit = (
        ridge().set_params(prior__lam=2).fit(frame[PREDICTORS], frame.y, frame.weight, frame.known)
    )
    expected = clone(fit).fit(TABLE[PREDICTORS], TABLE.y, TABLE.weight, TABLE.known)
    assert_same_posterior(fit, expected)
    assert fit.result_.data.response == "y"
    intervals = fit.predict_interval(frame, offset=frame.known).compute()
    assert intervals.index.equals(TABLE.index)
    assert_allclose(intervals, fit.predict_interval(TABLE, offset=OFFSET))
    assert_allclose(fit.predict(frame, offset=0).compute(), expected.predict(TABLE, offset=0))


def test_a_fit_survives_the_loss_of_a_worker_midway(client, tmp_path):
    def die_once(block):
        done = tmp_path / f"done-{os.getpid()}"
        if done.exists() and len(done.read_text()) == 3:
            try:
                (tmp_path / "died").touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        with done.open("a") as log:
            log.write(".")
        return block

    before = set(client.run(os.getpid).values())
    x = da.from_array(X, (10, -1)).map_blocks(die_once, meta=X[:0])
    assert_same_posterior(ridge().fit(x, Y), ridge().fit(X, Y))
    assert (tmp_path / "died").exists()
    assert before - set(client.run(os.getpid).values())
