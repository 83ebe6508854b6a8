"""What `product` times: its inputs, each command and each public function."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd

import qso_dask as qd
from qso_dask import analysis as an

INPUTS = ["1x15", "1x60", "1x1000", "1x10000", "100x60", "10000x60", "100000x60"]
"""Curves x epochs."""
WHOLE_JOBS = "100x60"
"""The input of the functions that do a command's whole job; the command has the others."""


@dataclass
class Input:
    """Up to 100 curves get the default models. Of more, `run` computes `constant,wiener`, and all
    that reads results gets random ones, as the real ones would take hours to compute. `extended`
    also has the models that `photometry` and `oscillator` add."""

    name: str
    folder: Path

    def __post_init__(self):
        self.n_curves, self.n_epochs = map(int, self.name.split("x"))
        self.large = self.n_curves > 100
        self.models = "constant,wiener" if self.large else "standard"
        self.csv, self.store = self.folder / "curves.csv", self.folder / "curves.zarr"
        self.results, self.extended = self.folder / "results", self.folder / "extended"

    def write_csv(self):
        """Red noise of no model, in six seasons, with uneven errors and one outlier in 200."""
        rng, shape = np.random.default_rng(self.n_epochs), (self.n_curves, self.n_epochs)
        night = 365 * rng.integers(6, size=shape) + rng.integers(220, size=shape)
        mjd = np.sort(58_200 + night + rng.uniform(0.1, 0.4, shape))
        mag, error = np.full(shape, 19.5), rng.lognormal(np.log(0.03), 0.4, shape)
        for period in np.geomspace(5, 5000, 30):
            size, phase = rng.rayleigh(0.03, (self.n_curves, 1)), rng.random((self.n_curves, 1))
            mag += size * min(period / 2000, 1) ** 0.5 * np.sin(2 * np.pi * (mjd / period + phase))
        mag += rng.normal(0, error) * np.where(rng.random(shape) < 0.005, 6, 1)
        each = {"id": np.arange(self.n_curves), "redshift": rng.gamma(5, 0.3, self.n_curves)}
        columns = {name: values.repeat(self.n_epochs) for name, values in each.items()}
        columns |= {"mjd": mjd.ravel(), "mag": mag.ravel(), "mag_err": error.ravel()}
        pd.DataFrame(columns).round(4).to_csv(self.csv, index=False)

    def new(self, suffix=""):
        return self.folder / "scratch" / f"{uuid4().hex}{suffix}"

    @cached_property
    def run(self):
        return an.Run(self.results)

    @cached_property
    def more(self):
        return qd.open_results(self.extended)

    @cached_property
    def arrays(self):
        rows = pd.read_csv(self.csv, nrows=self.n_epochs)
        return [rows[name].to_numpy() for name in ("mjd", "mag", "mag_err")]


def commands(i, copy):
    """The arguments of each command. `copy()` gives a copy of the run, for those that add to it."""
    run, quiet = i.results, "--no-report"
    tables = ("confidence", "2", "4", "ou", "periods", "trends", "checks", "fit")
    cases = {
        "ingest": lambda: ["ingest", i.csv, "--out", i.new()],
        "run": lambda: ["run", i.csv, "--out", i.new(), "--models", i.models, quiet],
        "run, when finished": lambda: ["run", i.store, "--out", run, quiet],
        "run --dry-run": lambda: ["run", i.store, "--out", i.new(), "--dry-run"],
        "status": lambda: ["status", run],
        "dropped": lambda: ["dropped", run],
        **{f"tables --table {t}": lambda t=t: ["tables", run, "--table", t] for t in tables},
        "plot": lambda: ["plot", run, "0", "--model", "ou", "--out", i.new(".png")],
        "figures": lambda: ["figures", run, "--out", i.new()],
        "report": lambda: ["report", run, "--out", i.new(".html")],
        "export": lambda: ["export", run, "--out", i.new(".parquet")],
        "compare": lambda: ["compare", run, run],
        "simulate": lambda: ["simulate", "--out", i.new(), "--cadence", i.store],
        "confusion": lambda: [
            *("confusion", run, "--out", i.new(), "--models", "ou,wiener", "--per-model", 20, quiet)
        ],
    }
    if i.n_curves >= 20:
        cases["calibrate"] = lambda: ["calibrate", i.store, "--out", i.new(".yaml")]
    for name in ("photometry", "oscillator"):
        cases[name] = lambda name=name: [name, i.extended if i.large else copy(), quiet]
    cases["periodicity"] = lambda: ["periodicity", copy(), quiet]
    if i.name == "1x60":
        cases |= {name: name.split for name in ("--help", "models")}
    return cases


def functions(i, copy):
    ou = {"mean": 19.5, "sigma": 0.01, "tau": 300}
    truths = "curve", np.full(i.n_curves, "ou", object)
    cases = {
        "open_results": lambda: qd.open_results(i.results),
        "Run.curve": lambda: i.run.curve("0"),
        "confidence_table": lambda: an.confidence_table(i.run.results),
        "class_table": lambda: an.class_table(i.run.results),
        "study_table": lambda: an.study_table(i.run, 1),
        "bayes_factor": lambda: an.bayes_factor(i.run.results, "ou", "wiener"),
        "best_model": lambda: an.best_model(i.run.results),
        "model_probabilities": lambda: an.model_probabilities(i.run.results),
        "ou_parameters": lambda: an.ou_parameters(i.run.fits("ou"), i.run.results),
        "ou_summary": lambda: an.ou_summary(i.run.fits("ou"), i.run.results),
        "period_parameters": lambda: an.period_parameters(i.run.fits("sinusoid_ou"), i.run.results),
        "period_summary": lambda: an.period_summary(i.run.fits("sinusoid_ou"), i.run.results),
        "preference_trends": lambda: an.preference_trends(i.run.results, i.run.photometry),
        "side_checks": lambda: an.side_checks(i.run.results, i.run.photometry, i.run.fits("ou")),
        "photometry_table": lambda: an.photometry_table(i.more),
        "oscillator_table": lambda: an.oscillator_table(i.more),
        "confusion_table": lambda: an.confusion_table(i.run.results.assign(true_model=truths)),
        "goodness_of_fit": lambda: an.goodness_of_fit(i.run),
        "object_catalogue": lambda: an.object_catalogue(i.run),
        "compare_runs": lambda: an.compare_runs(i.run, i.run),
        "plot_object": lambda: an.save_figure(an.plot_object(i.run, "0", "ou"), i.new(".png")),
    }
    if i.n_curves == 1:
        cases |= {
            "log_likelihood": lambda: qd.log_likelihood("ou", *i.arrays, **ou),
            "evidence, ou": lambda: qd.evidence(*i.arrays, "ou"),
            "evidence, 27 models": lambda: qd.evidence(*i.arrays),
            "simulate_curve": lambda: an.simulate_curve("ou", i.arrays[0], i.arrays[2], **ou),
            "Run.draws": lambda: i.run.draws("0", "ou"),
        }
    if i.name == WHOLE_JOBS:
        quiet, pair = {"progress": False}, {"models": "ou,wiener"}
        cases |= {
            "ingest": lambda: qd.ingest(i.csv, i.new(), progress=False),
            "run, ou and wiener": lambda: qd.run(i.store, i.new(), **pair, **quiet, report=False),
            "add_models, dho": lambda: qd.add_models(copy(), "dho", **quiet),
            "calibrate": lambda: qd.calibrate(i.store),
            "simulate": lambda: qd.simulate(i.new(), cadence=i.store, progress=False),
            "confusion, 40 curves": lambda: qd.confusion(
                i.results, i.new(), **pair, per_model=20, **quiet
            ),
            "periodicity, in full": lambda: qd.periodicity(copy(), **quiet, report=False),
            "periodicity_tables": lambda: an.periodicity_tables(an.Run(i.extended)),
            "periodicity_figures": lambda: an.periodicity_figures(an.Run(i.extended)),
            "paper_figure": lambda: an.paper_figure(i.run, 7),
            "save_figures": lambda: an.save_figures(i.run, i.new()),
            "save_tables": lambda: an.save_tables(i.run, i.new()),
            "write_catalogue": lambda: an.write_catalogue(i.run, i.new(".parquet")),
            "write_report": lambda: an.write_report(i.run, i.new(".html")),
        }
    return cases
