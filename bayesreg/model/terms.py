"""The parts of the linear predictor that each have a prior scale of their own."""

from dataclasses import dataclass, replace

import numpy as np

from bayesreg.data.problem import Problem
from bayesreg.priors import Context, Prior
from bayesreg.priors.hyperpriors import Hyperprior
from bayesreg.support.arrays import Indices


@dataclass(frozen=True)
class Term:
    """Penalised columns that share a scale τ.

    Attributes
    ----------
    category : str or None
        The name of the category whose levels these are, or None for the pool of other columns.
    columns : ndarray of int
        Their positions among the penalised working columns.
    context : Context
        What the prior is told of them.
    hyperprior : Hyperprior or None
        The prior of their τ, or None if it is not learned.
    """

    category: str | None
    columns: Indices
    context: Context
    hyperprior: Hyperprior | None


def term_order(problem: Problem) -> Indices:
    """Order the penalised columns: the pool, and then the categories from fewest levels to most."""
    owners = problem.category[problem.penalised]
    return np.lexsort([owners, np.bincount(owners)[owners] * (owners > 0)])


def part_of(context: Context, columns: Indices) -> Context:
    """Return the context of some of the penalised columns."""
    return replace(context, factor=context.factor[columns], variances=context.variances[columns])


def split_terms(problem: Problem, prior: Prior, context: Context) -> tuple[Term, ...]:
    """Give the pool and each category a term with a learned scale, in `term_order`."""
    owners, order, terms = problem.category[problem.penalised], term_order(problem), []
    for columns in np.split(order, 1 + np.flatnonzero(np.diff(owners[order]))):
        number, own = owners[columns[0]], part_of(context, columns)
        category = problem.category_names[number - 1] if number else None
        terms.append(Term(category, columns, own, prior.hyperprior(own, is_category=number > 0)))
    return tuple(terms)
