"""The tables of a fit of the population."""

from qso_dask.analysis.table import Table
from qso_dask.options import OpenRun, public
from qso_dask.studies.population.columns import left_out_sentence
from qso_dask.studies.population.results import Findings, open_findings

_OF_BANDS = (
    "Sigma, the shares and the spectrum are those of the reference band, and a gain is a band's "
    "amplitude over that. The lag, in days, is the ensemble's mean; of bands_disc, in the reddest."
)


@public
def population_tables(run: OpenRun) -> list[Table]:
    """The tables of the run's fit of its population.

    Returns
    -------
    list of Table
        The relations, and then the shares and the power spectrum if there are any.

    Examples
    --------
    >>> relations, shares, spectrum = population_tables(run)  # doctest: +SKIP
    """
    return tables(open_findings(run))


def tables(found: Findings) -> list[Table]:
    wanted = {_relations: True, _shares: found.shares, _spectrum: found.power_spectrum}
    return [table(found) for table, present in wanted.items() if present]


def frame_name(found: Findings) -> str:
    return "the rest frame" if found.rest_frame else "the observer's frame"


def _relations(found: Findings) -> Table:
    frame = found.frame("relations").set_index(["parameter", "term"])
    pivots = ", ".join(f"{name} = {pivot:g}" for name, pivot in found.pivots.items())
    errors = ", ".join(f"{name} ({size:.2g} rms)" for name, size in found.errors.items())
    usual = ", ".join(f"{name} {value:.3g}" for name, value in found.photometry.items())
    notes = [
        f"In {frame_name(found)}, with tau in days, sigma in mag / sqrt(day) and sf_inf in mag. "
        + f"The intercepts are at {pivots}, and each slope is per unit of its column. "
        * bool(pivots)
        + f"The slopes allow for the errors of {errors}. " * bool(errors)
        + "The scatter is intrinsic, in dex, and the correlation is that of the scatters of "
        "log10_sigma and log10_tau. Each error is one standard deviation, and includes that of "
        "the Monte Carlo.",
        *[f"The other parameters' population is fitted too; a usual curve has {usual}."]
        * bool(usual),
        *[_OF_BANDS] * any(row["parameter"].startswith("log10_gain") for row in found.relations),
        left_out_sentence(found.left_out),
    ]
    return Table(
        f"The population of {found.n_curves:,} curves under {found.model}",
        frame,
        notes,
        formats={"value": ".4g", "error": ".2g", "monte_carlo_error": ".1g"},
        headers={"monte_carlo_error": "Monte Carlo"},
    )


def _shares(found: Findings) -> Table:
    note = (
        "low and high bound a 95% interval. The priors are learned from these curves. Red noise "
        "includes trends, and outliers; periodic means three cycles or more. A share is not a "
        "count of detections: `qso-dask periodicity` finds those."
    )
    frame = found.frame("shares").set_index("kind")
    title = f"Kinds of variability, from {found.n_shared:,} curves"
    return Table(title, frame, [note], formats=dict.fromkeys(frame.columns, ".1%"))


def _spectrum(found: Findings) -> Table:
    notes = [
        "Above its bend the power falls as frequency^-slope, with a slope of {slope:.2f} +- "
        "{slope_error:.2f}. Copies from the fitted population give {predicted:.2f} +- "
        "{predicted_error:.2f}.".format(**found.slopes),
        f"One-sided, in mag^2 day, at frequencies in 1 / day in {frame_name(found)}. predicted is "
        "that of the copies.",
    ]
    frame = found.frame("power_spectrum").set_index("frequency")
    title = f"The ensemble power spectrum of {found.n_structured:,} curves"
    return Table(title, frame, notes, headers=dict.fromkeys(frame.columns[1::2], "error"))
