"""What holds for a whole survey: scaling relations, shares of each kind, and ensemble spectra."""

from qso_dask.study import Study

STUDY = Study(
    __name__,
    commands=("command.population",),
    analyses=("tables.population_tables", "figures.population_figures"),
    section=("Population", "figures.section"),
    columns="results.catalogue_columns",
    outputs=(
        "population/population.json",
        *(f"population/{name}.csv" for name in ("relations", "covariance", "shares")),
        *(f"population/{name}.csv" for name in ("structure_function", "power_spectrum")),
        "population/objects.parquet",
        "population/figures",
    ),
)
