"""Tau against mass for the AGN of Burke et al. (2021): python workflows/burke2021.py FOLDER RUN

FOLDER holds their lightcurves.csv.gz (id,t,y,yerr) and objects.csv. Only the curves in magnitudes
are used. Those that they accepted, which span over ten time scales, are also fitted by themselves.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import qso_dask as qd


def main(folder, out):
    objects = pd.read_csv(Path(folder, "objects.csv")).query("unit == 'mag'")
    objects = objects.rename(columns={"z": "redshift"})
    epochs = pd.read_csv(Path(folder, "lightcurves.csv.gz"))
    epochs = epochs.set_axis(["id", "time", "mag", "mag_err"], axis=1)
    kept = ["id", "redshift", "log_M_BH", "log_M_BH_e"]
    for name, chosen in (("all", objects), ("accepted", objects[objects["valid"]])):
        run = Path(out, name)
        qd.run(epochs.merge(chosen[kept]), run, models="ou", progress=False, report=False)
        for errors in (None, "log_M_BH=log_M_BH_e"):
            found = qd.population(run, "log_M_BH:8", errors=errors, shares=False, progress=False)
            print(name, found.tables[0])
        known = chosen.dropna(subset=["log_M_BH", "tau_rest"])
        line = np.polyfit(known["log_M_BH"] - 8, np.log10(known["tau_rest"]), 1)
        print(f"Regression on their own fits: slope {line[0]:.2f}, intercept {line[1]:.2f}\n")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
