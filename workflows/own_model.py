"""A model of your own, beside two built-in ones: python workflows/own_model.py SOURCE RUN [CLUSTER]

CLUSTER is `local`, a SLURM profile or a scheduler's address.
"""

import sys

import qso_dask as qd
from qso_dask import analysis
from qso_dask.models.parts import DampedOscillator, Outliers

DHO_OUTLIERS = qd.Model(
    "dho_outliers",
    label="damped harmonic oscillator + outliers",
    process=DampedOscillator(),
    errors=Outliers(),
)


def main(source, out, cluster="local"):
    results = qd.run(source, out, models=["ou", "dho", DHO_OUTLIERS], cluster=cluster)
    print(analysis.confidence_table(results))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
