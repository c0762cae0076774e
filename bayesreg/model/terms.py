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


def split_terms(problem: Problem, prior: Prior, context: Context) -> tuple[Term, ...]:
    """Give each category a term with a learned scale, after the pool of the other columns.

    They run from the fewest levels to the most.
    """
    owners = problem.category[problem.penalised]
    numbers, sizes = np.unique(owners, return_counts=True)
    terms = []
    for number in numbers[np.lexsort([sizes, numbers > 0])]:
        columns = np.flatnonzero(owners == number)
        own = replace(context, factor=context.factor[columns], variances=context.variances[columns])
        category = problem.category_names[number - 1] if number else None
        terms.append(Term(category, columns, own, prior.hyperprior(own, is_category=number > 0)))
    return tuple(terms)
