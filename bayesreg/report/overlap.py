"""The section on collinearity."""

import numpy as np

from bayesreg.classical.collinearity import collinearity_of
from bayesreg.data.problem import Problem
from bayesreg.report.discretion import input_labels
from bayesreg.report.effects import Effects
from bayesreg.report.page import Block, Finding, Section, Table
from bayesreg.report.words import join
from bayesreg.support.text import count, number

TITLE = "Do the predictors overlap?"
MOST_COLUMNS = 500
"""With more, the decomposition would take longer than the rest of the report."""
HIGH_INFLATION = 10.0
ROWS = 8


def overlap_section(effects: Effects) -> Section:
    """Name the predictors that the others nearly reproduce."""
    problem, encoder = effects.fit.model.problem, effects.fit.data.encoder
    n, p, scope = problem.source.shape[0], problem.p, ""
    is_wide = p >= n - 1
    if is_wide or p > MOST_COLUMNS:
        problem = _largest(effects, n // 2)
        scope = f"Only the {problem.p} largest effects are examined, of {p:,}."
    if problem.p < 2:
        return Section(TITLE, ["There are too few predictors, or rows, to measure an overlap."])
    found = collinearity_of(problem, encoder.groups)
    # A reader thinks of a category as one predictor, so it is judged by its worst level.
    labels = list(input_labels(effects.fit).values())
    source = dict(zip(encoder.names, (labels[j] for j in encoder.groups), strict=True))
    inflation = found.vif.groupby(source).max().sort_values(ascending=False)
    worst = inflation.head(ROWS)
    ties = [
        f"{'An exact' if np.isinf(index) else 'A near'} dependence ties "
        f"{join(dict.fromkeys(source[name] for name in columns), 6)}."
        for index, columns in found.dependences[:3]
    ]
    table = Table(
        ["Predictor", "Explained by the others", "Variance inflation"],
        [[str(name), f"{max(1 - 1 / vif, 0):.1%}", number(vif)] for name, vif in worst.items()],
        f"The predictors that overlap most. A variance inflation above {HIGH_INFLATION:g} is high. "
        f"The condition number is {number(found.condition_number)}, where 1 is no overlap and 30 "
        f"is much. {scope}",
    )
    blocks: list[Block] = [
        "When predictors carry nearly the same information (collinearity), the data cannot tell "
        "which of them deserves the credit. Predictions do not suffer, but single effects are "
        "less certain.",
        table,
        *dict.fromkeys(ties),
        f"Constant, and so without effect: {join(found.constant)}." * bool(found.constant),
    ]
    high = inflation.index[inflation > HIGH_INFLATION]
    if is_wide:
        text = f"With {p:,} effects for {count(n, 'row')}, the prior has much to settle."
        return Section(
            TITLE, blocks, Finding("neutral", "There are few rows for each effect.", text)
        )
    if len(high):
        text = f"The separate effects of {join(high, 3)} are hard to tell apart."
        return Section(TITLE, blocks, Finding("neutral", "Some predictors overlap.", text))
    return Section(TITLE, blocks, Finding("good", "The predictors overlap little.", scope))


def _largest(effects: Effects, limit: int) -> Problem:
    """Return the problem on the columns with the largest effects."""
    problem, largest = effects.fit.model.problem, effects.contrasts.columns[effects.shown[:limit]]
    return problem.select(np.flatnonzero(np.isin(problem.kept, largest)))
