"""Time kulprit's forward search, in its own environment. `selection.py` runs this.

The arguments are a CSV file with a Salary column, the number of timings and the number of
predictors to rank. The last line printed is the median time, and then the ranking.
"""

import statistics
import sys
import time

import bambi
import kulprit
import pandas as pd


def main(path: str, repeats: int, sizes: int) -> None:
    """Fit Bambi's default model, and time the projections with kulprit's default settings."""
    table = pd.read_csv(path)
    model = bambi.Model("Salary ~ " + " + ".join(table.columns.drop("Salary")), table)
    idata = model.fit(random_seed=0, cores=1, chains=2, progressbar=False)
    model.compute_log_likelihood(idata)
    # Compiling the model happens here, and is left out of kulprit's time.
    projection, times = kulprit.ProjectionPredictive(model, idata), []
    for _ in range(repeats):
        start = time.perf_counter()
        projection.project(early_stop=sizes)
        times.append(time.perf_counter() - start)
    ranking = dict.fromkeys(name for submodel in projection for name in submodel.term_names)
    print(statistics.median(times), *ranking)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
