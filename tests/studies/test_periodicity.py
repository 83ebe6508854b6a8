import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import qso_dask as qd
from qso_dask import analysis
from qso_dask.engine import job, trials
from qso_dask.studies.periodicity import design
from qso_dask.studies.periodicity.experiments import Nulls
from qso_dask.studies.periodicity.results import open_search
from tests.survey.harm import harm
from tests.survey.harness import contents, invoke, thread_client
from tests.truth import simulated

PERIODIC, PERIOD = "=<b>$1", 17.3
NOISE = ["007", "red", "small errors", "large errors"]
PAIR = ["ou_jitter", "sinusoid_ou_jitter"]


def survey(path, extra=()):
    """Four curves of noise, one with a period, and two that cannot be searched."""
    tables = []
    for seed, name in enumerate([PERIODIC, *NOISE, "few", "brief", *extra]):
        wave = {"amplitude": 0.25 * (name == PERIODIC), "period": PERIOD, "phase": 1}
        curve = simulated("sinusoid_ou", seed, sigma=0.01, tau=300, **wave)
        time = curve.time / 2000 if name == "brief" else curve.time
        error = curve.mag_err * {"small errors": 0.4, "large errors": 4}.get(name, 1)
        rows = pd.DataFrame({"id": name, "mjd": time, "mag": curve.mag, "mag_err": error})
        tables.append(rows[: 5 if name == "few" else None])
    pd.concat(tables).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def client():
    with thread_client() as client, pytest.MonkeyPatch.context() as patch:
        patch.setattr(design, "_PERIOD_BINS", 2)
        yield client


def start(folder, client, extra=(), **options):
    source = survey(folder / "curves.csv", extra)
    quiet = {"client": client, "progress": False, "priors": "demo"}
    qd.run(source, folder / "run", models="ou", period_range=(5, 1e4), **quiet, **options)
    source.unlink()
    return folder / "run"


def search(run, client, effort=0.1, **options):
    return qd.periodicity(run, client=client, progress=False, effort=effort, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, client):
    run = start(tmp_path_factory.mktemp("periodicity"), client)
    return run, search(run, client)


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "run")


def test_too_few_nulls_are_not_taken_for_no_period(finished):
    run, found = finished
    assert found.q_value.sel(curve=PERIODIC) > 0.05
    assert any("higher --effort" in text for text in open_search(analysis.Run(run)).cautions)
    leaders = analysis.periodicity_tables(analysis.Run(run))[0]
    assert leaders.frame.loc[PERIODIC, "p and q are"] == "upper limits"


def test_the_period_is_found_and_the_noise_is_not(run, client):
    found = search(run, client, effort=0.4)
    wave = found.sel(curve=PERIODIC)
    assert wave.period == pytest.approx(PERIOD, rel=1e-3)
    assert wave.cycles * wave.period == pytest.approx(analysis.Run(run).curve(PERIODIC).baseline)
    assert 0 < wave.p_resolution <= wave.p_value < 0.005
    assert wave.q_value == pytest.approx(5 * float(wave.p_value))
    assert found.where(found.q_value < 0.05, drop=True).curve.values.tolist() == [PERIODIC]
    assert found.q_value.sel(curve=NOISE).notnull().all()
    evidence = qd.open_results(run).log10_evidence
    ratio = evidence.sel(model=PAIR[1]) - evidence.sel(model=PAIR[0])
    np.testing.assert_array_equal(found.log10_bayes_factor, ratio)
    cells = pd.read_csv(run / "periodicity/results/completeness.csv").set_index("amplitude")
    assert cells.loc[0.4, "right_period"].iloc[0] == cells.loc[0.4, "injected"].iloc[0] > 0
    assert cells.loc[0.01, "detected"].sum() <= 1


def test_the_table_has_a_safe_row_for_each_curve(finished):
    run, found = finished
    lines = (run / "periodicity.csv").read_text().splitlines()
    assert lines[0].startswith("curve,log10_bayes_factor,period,cycles,p_value,q_value,")
    table = pd.read_csv(run / "periodicity.csv", dtype={"curve": str}, index_col="curve")
    assert set(table.index) == {f"'{PERIODIC}", *NOISE, "few", "brief"}
    assert table.loc[["few", "brief"]].isna().all(axis=None)
    np.testing.assert_allclose(table["p_value"], found.p_value)


def test_an_interrupted_search_resumes_to_the_same_bits(finished, run, client, monkeypatch):
    shutil.rmtree(run / "periodicity")
    original, saved = job.Partition.run, []

    def run_some(batch):
        if len(saved) >= 3:
            raise OSError("No space left")
        saved.append(batch)
        return original(batch)

    monkeypatch.setattr(job, "partition_seconds", lambda *_: 0.15)
    with monkeypatch.context() as patch, pytest.raises(qd.InputError, match="No space"):
        patch.setattr(job.Partition, "run", run_some)
        search(run, client)
    assert not (run / "periodicity.csv").exists()
    again = []
    monkeypatch.setattr(job.Partition, "run", lambda batch: again.append(batch) or original(batch))
    xr.testing.assert_identical(search(run, client), finished[1])
    before, after = (
        {(batch.label, place) for batch in batches for place in batch.places}
        for batches in (saved[:1], again)
    )
    assert after
    assert not before & after


def test_a_search_outlasts_a_repair_and_repairs_its_own_files(finished, run, client):
    table = (run / "periodicity.csv").read_bytes()
    harm(run / "results.zarr/models/ou_jitter/tau/c.0.0", "flip")
    start(run.parent, client)
    assert (run / "periodicity.csv").read_bytes() == table
    summary = run / "periodicity/search.json"
    summary.write_text(summary.read_text().replace('"n_tested": 5', '"n_tested": 4'))
    with pytest.raises(qd.InputError, match=r"damaged: search\.json.*qso-dask periodicity"):
        analysis.periodicity_tables(analysis.Run(run))
    harm(min(run.glob("periodicity/work/*.npy"), key=lambda path: path.stat().st_size), "flip")
    xr.testing.assert_identical(search(run, client), finished[1])
    assert open_search(analysis.Run(run)).n_tested == 5


def test_other_cycles_leave_the_runs_evidences_alone(finished, run, client, monkeypatch):
    before = contents(run / "results.zarr")
    found = search(run, client, min_cycles=40)
    assert found.cycles.min() >= 40 > finished[1].cycles.min()
    assert contents(run / "results.zarr") == before
    monkeypatch.delattr(trials._Trials, "tabulate")
    harm(next(run.glob("periodicity/work/*/results.zarr/log10_evidence/c.0.1")), "remove")
    xr.testing.assert_identical(search(run, client, min_cycles=40), found)
    xr.testing.assert_identical(search(run, client), finished[1])


def test_the_papers_estimator_is_never_used(finished, tmp_path, client):
    run = start(tmp_path, client, estimator="prior")
    xr.testing.assert_identical(search(run, client), finished[1])
    assert qd.open_results(run).model.values.tolist() == ["ou"]


def test_added_curves_withdraw_the_results(run, client):
    start(run.parent, client, extra=["new"])
    assert not (run / "periodicity.csv").exists()
    with pytest.raises(qd.InputError, match="qso-dask periodicity"):
        analysis.periodicity_tables(analysis.Run(run))


def test_failed_nulls_give_no_p_values(run, client, monkeypatch, caplog):
    monkeypatch.setattr(Nulls, "__call__", lambda *_: 1 / 0)
    monkeypatch.setattr(Nulls, "version", -1)
    found = search(run, client)
    assert found.p_value.isnull().all()
    assert found.log10_bayes_factor.count() == 5
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--min-cycles", 0], "--min-cycles must be a positive"),
        (["--min-cycles", "nan"], "--min-cycles must be a positive"),
        (["--min-cycles", 5000], "No curve can be searched"),
        (["--effort", 0], "--effort must be from"),
    ],
)
def test_bad_options_lose_nothing(run, capsys, options, message):
    before = contents(run)
    status, _, error = invoke(capsys, "periodicity", run, *options)
    assert (status, message in error) == (1, True)
    assert contents(run) == before


def test_a_folder_without_a_run_is_refused(tmp_path):
    with pytest.raises(qd.InputError, match="no such folder"):
        qd.periodicity(tmp_path / "absent")
    assert not list(tmp_path.iterdir())


def test_the_command_prints_the_candidates_and_reports_them(run, client, capsys, monkeypatch):
    monkeypatch.delenv("QSO_DASK_NO_REPORT")
    monkeypatch.setattr("qso_dask.analysis.report.FIGURES", {})
    options = "--effort", 0.1, "--cluster", client.scheduler.address
    status, output, _ = invoke(capsys, "periodicity", run, *options)
    assert status == 0
    assert "among 5 curves" in output
    assert "2 more could not be tested" in " ".join(output.split())
    section = (run / "report.html").read_text().split('id="periodicity"')[1].split("</section>")[0]
    assert "=&lt;b&gt;$1" in section
    assert section.count("<img") == len(list(run.glob("periodicity/results/*.png"))) == 2
