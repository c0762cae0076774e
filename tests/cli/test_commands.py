import io
import json
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dask.distributed import LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import bayesreg as br
from bayesreg import fitting
from bayesreg.cli.app import app
from reports import datasets

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"a": RNG.normal(size=80), "b": RNG.normal(size=80), "town": RNG.choice(list("nsw"), 80)}
)
Y = (2 * X["a"] + (X["town"] == "s") + RNG.normal(size=80)).rename("y")
FIT = "fit data.csv --target y --prior ridge --seed 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(X.assign(y=Y))


def write(table, name="data.csv"):
    table.to_csv(name, index=False)


def run(command, *more, status=0):
    result = CliRunner().invoke(app, [*command.split(), *more], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def predictions(command):
    return pd.read_csv(io.StringIO(run(command).stdout))


@pytest.mark.parametrize("command", ["", "fit", "predict", "check", "demo"])
def test_help_has_examples_and_loads_no_numerical_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "bayesreg", *command.split(), "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "pandas", "pyarrow", "numba", "sklearn"}
    assert "Examples:" in result.stdout


def test_fit_and_predict_give_what_python_gives():
    expected = br.BayesianRegressor("ridge", random_state=1).fit(X, Y)
    document = strict_json(run(f"{FIT} --json --prob 0.8 --save fit.nc").stdout)
    printed = pd.DataFrame(document["coefficients"]).set_index("predictor")
    pd.testing.assert_frame_equal(printed, expected.summary(0.8), rtol=1e-9)
    assert document["parameters"]["sigma"]["estimate"] == pytest.approx(expected.sigma_)

    write(X.assign(note="x").iloc[:, ::-1].rename(columns=str.upper), "new.csv")
    found = predictions("predict fit.nc new.csv --prob 0.8 --kind mean")
    assert found["row"].tolist() == list(range(1, 81))
    assert_allclose(found["prediction"], expected.predict(X))
    assert_allclose(found[["lower", "upper"]], expected.predict_interval(X, 0.8, "mean"))


def test_the_summary_lists_the_largest_effect_first():
    lines = run(FIT).stdout.splitlines()
    assert "80 rows and 3 predictors" in lines[0]
    name, mean, *_ = lines[4].split()
    assert name == "a"
    assert float(mean) == pytest.approx(br.BayesianRegressor("ridge").fit(X, Y).coef_[0], abs=0.006)


def test_weights_offsets_and_model_options_reach_the_fit():
    weights, offset, counts = np.arange(80) % 3, X["b"] / 4, RNG.poisson(np.exp(Y / 3))
    write(X.assign(y=counts, w=weights, exposure=offset))
    options = "--likelihood poisson --method map --prior elastic-net --lam 4 --l1-ratio 0.2"
    columns = "--weights w --offset exposure --drop b --unpenalised town --no-standardize"
    run(f"fit data.csv --target y {options} {columns} --save fit.nc")
    expected = br.BayesianRegressor(
        br.ElasticNet(lam=4, l1_ratio=0.2),
        likelihood="poisson",
        method="map",
        standardize=False,
        penalty_factor={"town": 0},
    ).fit(X[["a", "town"]], counts, weights, offset)
    assert "--offset" in run("predict fit.nc data.csv", status=2).stderr
    found = predictions("predict fit.nc data.csv --offset exposure")
    assert list(found) == ["row", "prediction"]
    assert_allclose(found["prediction"], expected.predict(X, offset=offset))


def test_a_classifier_writes_labels_and_an_interval_for_the_probability():
    write(X.assign(y=np.where(Y > 0, "yes", "no")))
    run(f"{FIT} --likelihood logistic --save fit.nc")
    found, model = predictions("predict fit.nc data.csv"), br.load("fit.nc")
    assert_array_equal(found["prediction"], model.predict(X))
    assert_allclose(found["probability"], model.predict_proba(X)[:, 1])
    assert_allclose(found[["lower", "upper"]], model.predict_interval(X, kind="mean"))


def test_the_selected_model_needs_only_its_own_columns():
    selected = strict_json(run(f"{FIT} --select --save fit.nc --json").stdout)["selection"][
        "selected"
    ]
    assert selected[0] == "a"
    assert "b" not in selected
    write(X[selected], "new.csv")
    found = predictions("predict fit.nc new.csv --selected")
    assert_allclose(found["prediction"], br.load("fit.nc").selection_.model.predict(X))


def test_predict_matches_levels_however_the_file_spells_them():
    table = pd.DataFrame({"code": pd.Categorical([1, 2, 3] * 20), "region": ["NA", "EU"] * 30})
    model = br.BayesianRegressor("ridge").fit(table, Y[:60].to_numpy())
    model.save("fit.nc")
    Path("new.csv").write_text("code,region\n1.0,NA\n02, eu\n")
    assert_allclose(predictions("predict fit.nc new.csv")["prediction"], model.predict(table[:2]))
    Path("new.csv").write_text("code,region\n4,EU\n")
    assert "'code' has the level '4'" in run("predict fit.nc new.csv").stderr


def test_dropped_rows_keep_the_numbers_of_the_others():
    run(f"{FIT} --save fit.nc")
    write(X[:4].assign(a=[1, None, 2, 3], id=["007", "008", "", "010"]), "new.csv")
    refusal = run("predict fit.nc new.csv", status=2)
    assert "row 3 has nothing in 'a'" in refusal.stderr
    assert refusal.stdout == ""
    result = run("predict fit.nc new.csv --drop-missing --copy id")
    assert "Dropped 1 of 4 rows" in result.stderr
    assert [line.split(",")[:2] for line in result.stdout.splitlines()] == [
        ["row", "id"],
        ["1", "007"],
        ["3", ""],
        ["4", "010"],
    ]


def test_names_stay_text_in_the_terminal_and_in_csv():
    names = ["[bold]x[/]", "\x1b[31mred", "=1+1", "体重", "<script>"]
    table = pd.DataFrame(RNG.normal(size=(80, 5)), columns=names)
    write(table.assign(y=np.where(Y > 0, "=cmd()", "@home")))
    printed = run(f"{FIT} --likelihood logistic --method map --lam 1 --save fit.nc").stdout
    assert "\x1b" not in printed
    assert all(name.replace("\x1b", r"\x1b") in printed for name in names)
    run("predict fit.nc data.csv --copy =1+1 --output out.csv")
    found = pd.read_csv("out.csv")
    assert set(found["prediction"]) == {"'=cmd()", "'@home"}
    assert_allclose(found["'=1+1"], table["=1+1"])


def test_json_stays_valid_when_a_statistic_is_not_a_number():
    write(X.assign(y=Y, constant=1))
    document = strict_json(run(f"{FIT} --json").stdout)
    assert document["coefficients"][-1]["r_hat"] is None


@pytest.mark.filterwarnings("default::bayesreg.errors.ConvergenceWarning")
def test_a_fit_that_has_not_converged_says_so():
    result = run("fit data.csv --target y --draws 20 --json")
    assert result.stderr.startswith("Warning: The chains have not converged")
    assert strict_json(result.stdout)["converged"] is False
    printed = run("fit data.csv --target y --draws 20").output
    assert printed.count("have not converged") == 1
    assert "cannot be trusted" in printed


@pytest.fixture
def misfit(monkeypatch):
    """Make every fit warn that its model does not suit the data."""
    message, fit = "The counts are over-dispersed.", fitting.fit

    def warning_fit(*arguments):
        warnings.warn(message, br.ModelWarning, stacklevel=1)
        warnings.warn("Something else.", stacklevel=1)
        return replace(fit(*arguments), misfits=(message,))

    monkeypatch.setattr(fitting, "fit", warning_fit)
    return message


@pytest.mark.filterwarnings("always::UserWarning")
@pytest.mark.parametrize("command", [FIT, "check data.csv --target y --prior ridge --lam 30"])
def test_a_model_warning_comes_first_and_once(misfit, command):
    result = run(f"{command} --report out.html")
    assert result.stdout.startswith(f"Warning: {misfit}\n")
    assert result.output.count(misfit) == result.output.count("Something else.") == 1
    assert "sound" not in result.output
    assert misfit in Path("out.html").read_text(encoding="utf-8")
    result = run(f"{command} --json")
    assert next(iter(strict_json(result.stdout).items())) == ("warnings", [misfit])
    assert result.stderr.count(misfit) == 1
    assert "sound" not in result.output


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_predict_repeats_the_warning_of_a_saved_fit(misfit):
    run(f"{FIT} --save fit.nc")
    assert run("predict fit.nc data.csv").stderr == f"Warning: {misfit}\n"


@pytest.mark.parametrize("command", [FIT, "check data.csv --target y --prior ridge"])
def test_doubtful_weights_ask_for_the_option_which_settles_them(command):
    write(X.assign(y=Y, w=500 + np.arange(80)))
    assert "--weight-kind relative" in run(f"{command} --weights w", status=2).stderr
    found = strict_json(run(f"{command} --weights w --weight-kind relative --json").stdout)
    assert (found["weight_kind"], found["observations"]) == ("relative", 80)


def test_the_output_accounts_for_every_row_and_says_how_weights_were_read():
    write(X.assign(y=Y.mask(Y.index < 2), w=np.arange(80) % 4))
    command = f"{FIT} --drop-missing --weights w --weight-kind frequency"
    printed = run(f"{command} --save fit.nc --report fit.html").stdout
    for text in (printed, Path("fit.html").read_text(encoding="utf-8")):
        assert "read as frequencies, which imply n = 119 observations" in text
        assert "21 more rows were dropped: 2 for missing values and 19 for a weight of 0" in text
    assert br.load("fit.nc").weight_kind == "frequency"
    found = strict_json(run(f"{command} --json").stdout)
    assert [found[key] for key in ("rows", "dropped_rows", "observations")] == [59, 21, 119]
    assert found["dropped"][1] == {"reason": "a weight of 0", "rows": 19}
    assert found["weight_kind"] == "frequency"


def test_a_remedy_about_weights_is_spelt_as_the_option(monkeypatch):
    def refuse(*_):
        raise ValueError("Pass weight_kind='relative' or weight_kind=\"frequency\".")

    monkeypatch.setattr(fitting, "fit", refuse)
    assert "Pass --weight-kind relative or --weight-kind frequency." in run(FIT, status=2).stderr


def test_the_rows_are_saved_only_on_request_and_old_outputs_are_replaced():
    Path("fit.html").touch()
    run(f"{FIT} --lam 1 --draws 100 --save fit.nc --save-data --report fit.html")
    assert br.load("fit.nc").loo().n_data_points == 80
    run(f"{FIT} --method map --save fit.nc --report fit.html")
    assert "Most probable" in Path("fit.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="--save-data"):
        br.load("fit.nc").result_.data.rows.y  # noqa: B018
    assert "not a bayesreg report" in run(f"{FIT} --report fit.nc", status=2).stderr
    assert "not a saved bayesreg fit" in run(f"{FIT} --save fit.html", status=2).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --target y", "no file or folder absent.csv"),
        (f"{FIT} --save data.csv", "would be overwritten"),
        (f"{FIT} --report link.csv", "would be overwritten"),
        (f"{FIT} --save same --report ./same", "the same file"),
        (f"{FIT} --save absent/fit.nc", "no folder"),
        (f"{FIT} --report .", "it is a folder"),
        (f"{FIT} --save other.csv", "not a saved bayesreg fit"),
        (f"{FIT} --report other.csv", "not a bayesreg report"),
        (f"{FIT} --report lasso.html", "not a bayesreg report"),
        ("check data.csv --target y --report other.csv", "not a bayesreg report"),
        ("demo --output .", "not a bayesreg report"),
        (f"{FIT} --save-data", "needs --save"),
        (f"{FIT} --weight-kind relative", "needs --weights"),
        (f"{FIT} --prob 90", "between 0 and 1"),
        (f"{FIT} --lam -1", "positive"),
        (f"{FIT} --prior rigde", "'ridge'"),
        (f"{FIT} --prior horseshoe --lam 1", "has no --lam"),
        (f"{FIT} --likelihood poisson", "needs counts"),
        (f"{FIT} --likelihood logistic", "two classes"),
        (f"{FIT} --method map --select", "--select needs draws"),
        (f"{FIT} --drop twon", "Did you mean 'town'"),
        (f"{FIT} --weights y", "different columns"),
        (f"{FIT} --weights a", "negative"),
        (f"{FIT} --sep ;;", "one ASCII character"),
        (f"{FIT} --encoding klingon", "not a known text encoding"),
        (f"{FIT} --header-row 500", "no rows"),
        (f"{FIT} --scheduler tcp://127.0.0.1:1", "is a file"),
        ("fit . --target y", "no Parquet files"),
        ("predict data.csv data.csv", "not a saved bayesreg fit"),
        ("predict fit.nc data.csv --output data.csv", "would be overwritten"),
        ("predict fit.nc data.csv --output out.xlsx", "should end in .csv"),
        ("check data.csv --target y --report data.csv", "would be overwritten"),
        ("demo --output data.csv", "not a folder"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(command, message):
    Path("link.csv").symlink_to("data.csv")
    write(X, "other.csv")
    Path("lasso.html").write_text("<!DOCTYPE html><p>My own page")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(command, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_parquet_folder_on_a_cluster_gives_what_one_file_gives():
    table = X.assign(y=Y, a=X["a"].mask(X.index == 50))
    write(table)
    Path("parts").mkdir()
    for number, rows in enumerate([slice(0), slice(10), slice(10, 80)]):
        table[rows].to_parquet(f"parts/{number}.parquet")
    expected = strict_json(run(f"{FIT} --drop-missing --json").stdout)
    fit = FIT.replace("data.csv", "parts")
    assert "inside the input folder" in run(f"{fit} --save parts/fit.nc", status=2).stderr
    assert "'a'" in run(fit, status=2).stderr
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **local) as cluster:
        options = f"--drop-missing --scheduler {cluster.scheduler_address}"
        found = strict_json(run(f"{fit} {options} --json --save fit.nc").stdout)
        predicted = predictions(f"predict fit.nc parts {options}")
        assert cluster.scheduler.n_tasks > 0
    assert (found["rows"], found["dropped_rows"]) == (79, 1)
    assert_allclose(*([row["mean"] for row in d["coefficients"]] for d in (found, expected)))
    pd.testing.assert_frame_equal(predicted, predictions("predict fit.nc data.csv --drop-missing"))


def test_ames_keeps_every_row_although_none_is_a_level():
    houses, price = datasets.ames()
    write(houses.assign(y=price))
    document = strict_json(run(f"{FIT} --lam 1 --draws 100 --json").stdout)
    assert document["rows"] == 2930
    assert "Mas_Vnr_Type[None]" in [row["predictor"] for row in document["coefficients"]]


def test_check_prints_json_writes_a_report_and_fails_loudly(monkeypatch):
    results = []

    def remember(*arguments, **options):
        results.append(br.check_equivalence(*arguments, **options))
        return results[0]

    monkeypatch.setattr("bayesreg.cli.check.check_equivalence", remember)
    command = "check data.csv --target y --prior ridge --lam 30 --report check.html"
    document = strict_json(run(f"{command} --json").stdout)
    assert document["passed"] is True
    assert {fit.lam for fit in results[0].fits.values()} == {30}
    page = Path("check.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("The fits agree", "Energy and divergences", "R-hat"))

    results[0].table.loc[0, "verdict"] = "FAIL"
    monkeypatch.setattr("bayesreg.cli.check.check_equivalence", lambda *_, **__: results[0])
    assert "Failed 1 of" in run(command, status=1).stdout
    assert "The fits disagree" in Path("check.html").read_text(encoding="utf-8")


def test_the_demo_passes_and_writes_its_reports():
    assert "Passed all" in run("demo").stdout
    written = {path.name for path in Path("bayesreg-demo").iterdir()}
    assert written == {"ridge.html", "lasso.html", "comparison.html"}
