"""A short analysis of a reopened run: python workflows/worked_analysis.py RUN

The run needs the models `ou` and `wiener`.
"""

import sys

from qso_dask import analysis


def main(path):
    # Keep the curves whose error bars pass the check.
    run = analysis.Run(path)
    run = run.where(~run.results.error_bars_fail)
    results = run.results
    print(analysis.confidence_table(results, ["ou", "wiener"]))

    # On which of them is the damping of the random walk really seen?
    factor = analysis.bayes_factor(results, "ou", against="wiener")
    damped = factor.log10_bayes_factor > 1 + 3 * factor.error
    print(f"ou leads wiener by 1 dex on {int(damped.sum())} of {factor.attrs['curves']} curves")

    # Their time scales, in the rest frame if there are redshifts.
    ou = analysis.ou_parameters(run.fits("ou"), results)
    tau = "tau_rest" if "tau_rest" in ou else "tau"
    print(ou[tau].isel(curve=damped.values).to_pandas().round(1).head())

    # A quantity of two parameters gets its interval from joint draws.
    name = str(results.curve.values[factor.log10_bayes_factor.argmax("curve")])
    draws = analysis.ou_parameters(run.draws(name, "ou"), results)
    low, median, high = draws.sf_inf.quantile([0.16, 0.5, 0.84]).values
    print(f"{name!r}: SF_inf = {median:.3f} mag (68%: {low:.3f} to {high:.3f})")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
