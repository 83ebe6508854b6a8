"""The search for periods on real quasars whose error bars or claimed periods are known.

python -m tests.benchmarks.periodicity_real [macho] [pg1302] [--keep FOLDER] [--workers N]
"""

from tests.benchmarks.periodicity import main, searched
from tests.conftest import SHARED

FORMATS = SHARED / "data" / "formats"
WRONG_ERRORS = ["13.5717.178", "9.5239.505", "82.8403.551", "37.5584.159"]
COLUMNS = ["n_epochs", "log10_bayes_factor", "period", "cycles", "p_value", "q_value", "alias"]


def show(title, found):
    print(f"{title}\n{found.to_dataframe()[[*COLUMNS, 'p_error']].to_string()}", flush=True)


def macho(folder, workers):
    for band in "VR":
        run, source = folder / f"macho-{band}", FORMATS / "macho_quasars"
        show(f"MACHO, {band}", searched(source, run, workers, band=band, ids=WRONG_ERRORS))


def pg1302(folder, workers):
    for cycles in (3, 1.5):
        found = searched(FORMATS / "pg1302", folder / "pg1302", workers, cycles, merge=True)
        show(f"PG 1302-102, --min-cycles {cycles}", found)


if __name__ == "__main__":
    main({"macho": macho, "pg1302": pg1302})
