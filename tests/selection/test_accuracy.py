from benchmarks.selection import SCENARIOS, accuracy


def test_fewer_false_variables_than_lasso_cv_at_no_greater_error():
    table = accuracy(SCENARIOS["100 × 50, ρ = 0.7"], 6, ["horseshoe"])
    ours, theirs = table.loc["horseshoe"], table.loc["LassoCV"]
    assert ours.false < theirs.false / 5
    assert ours.excess < 2 * ours.excess_se
