"""`bayesreg demo`."""

from pathlib import Path

from sklearn.datasets import load_diabetes

from bayesreg.cli import terminal
from bayesreg.cli.check import print_comparison
from bayesreg.cli.overwriting import check_replaceable
from bayesreg.equivalence import check_equivalence
from bayesreg.estimators import BayesianRegressor
from bayesreg.report.words import PROB, span
from bayesreg.support.text import number, percent

PRIORS = ("ridge", "lasso")


def run(folder: Path, seed: int | None) -> bool:
    """Fit both priors both ways, compare them with the classical fits, and say if they agree."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder. Give another --output.")
    folder.mkdir(parents=True, exist_ok=True)
    reports = {name: folder / f"{name}.html" for name in (*PRIORS, "comparison")}
    for path in reports.values():
        check_replaceable(report=path)
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y = y.rename("progression")
    terminal.say(f"Diabetes: the disease's progression in {len(X)} patients (Efron et al., 2004).")
    terminal.note("The first run compiles the samplers, which can take a minute.")
    for prior in PRIORS:
        sampled, mode = (
            BayesianRegressor(prior, method=method, random_state=seed).fit(X, y)
            for method in ("sample", "map")
        )
        _print_side_by_side(prior, sampled, mode)
        sampled.report(reports[prior])
    terminal.say()
    terminal.say("Checking the fits against PyMC, scikit-learn and the closed forms ...")
    result = check_equivalence(X, y, random_state=seed)
    terminal.say()
    print_comparison(result)
    result.report(reports["comparison"])
    terminal.say()
    terminal.say("Open these reports in a browser:")
    for path in reports.values():
        terminal.say(f"  {path}")
    return result.passed


def _print_side_by_side(prior: str, sampled: BayesianRegressor, mode: BayesianRegressor) -> None:
    rows = [
        [str(name), number(found["mean"]), span(found["lower"], found["upper"]), number(best)]
        for (name, found), best in zip(sampled.summary(PROB).iterrows(), mode.coef_, strict=True)
    ]
    rows.append(["(penalty)", number(sampled.lam_), "", number(mode.lam_)])
    terminal.say()
    header = [prior.capitalize(), "Posterior", f"{percent(PROB)} interval", "Cross-validated MAP"]
    terminal.table(header, rows)
