"""The confusion matrix and the two questions, against plain loops over made-up evidences."""

import numpy as np
import pytest
import xarray as xr

from qso_dask import analysis
from qso_dask.analysis import blocks

PAPERS = ["ou", "wiener", "cauchy", "stable", "ou_arch", "ou_garch"]
NAMES = ["ou_jitter", "dho", *PAPERS, "ou_outliers"]


@pytest.fixture(params=[0, 1])
def results(request, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 70)
    rng, n = np.random.default_rng(request.param), 300
    z = rng.normal(0, 3, (n, len(NAMES)))
    z[:5, NAMES.index("ou")] = np.nan
    table = {"log10_evidence": z, "log10_evidence_error": 0 * z, "status": np.isfinite(z) * 1}
    objects = {
        "true_model": rng.choice(["ou", "dho", "unfitted", ""], n),
        "n_nights": np.full(n, 50),
        "error_bars_fail": np.zeros(n, bool),
    }
    return xr.Dataset(
        {name: (("curve", "model"), values) for name, values in table.items()}
        | {name: ("curve", values) for name, values in objects.items()},
        {"curve": np.arange(n).astype(str), "model": NAMES},
        {"simulated": True, "estimator": "adaptive"},
    )


def rows(results):
    return [dict(zip(NAMES, z, strict=True)) for z in results.log10_evidence.values[5:]]


def test_confusion(results):
    table = analysis.confusion_table(results)
    assert list(table.frame.index) == ["dho", "ou", "unfitted"]
    for truth, found in table.frame.iterrows():
        own = [z for z, t in zip(rows(results), results.true_model[5:], strict=True) if t == truth]
        best = [max(z, key=z.get) for z in own]
        assert [found[f"best_{name}"] for name in NAMES] == [best.count(name) for name in NAMES]
        leads = [np.diff(sorted(z.values()))[-1] for z in own]
        misled = [lead >= 1 and name != truth for lead, name in zip(leads, best, strict=True)]
        assert found["misled"] == pytest.approx(np.mean(misled))
        if truth in NAMES:
            assert found["recovered"] == best.count(truth) / len(own)
            rejected = [max(z.values()) - z[truth] > 2 for z in own]
            assert found["rejected"] == pytest.approx(np.mean(rejected))
    assert table.to_text().splitlines()[6].split()[:2] == ["unfitted", "-"]
    assert "5 not computed yet" in table.to_text()


def test_photometry(results):
    frame = analysis.photometry_table(results).frame
    expected = 0 * frame
    for z in rows(results):
        winner, control = max(PAPERS, key=z.get), max("ou_outliers", "ou_jitter", key=z.get)
        lead, columns = z[winner] - z[control], ["best"]
        columns += ["still_best"] * int(lead > 0)
        if z[winner] - z["ou"] > 2:
            blamed = "outliers" if control == "ou_outliers" else "error_bars"
            columns += ["decisive", blamed if lead < 0 else "stands" if lead > 2 else "undecided"]
        if winner not in ("ou", "wiener"):
            family = "any ARCH or GARCH" if "arch" in winner else "any stable walk"
            expected.loc[[winner, family], columns] += 1
    assert frame.equals(expected)
    assert frame.to_numpy().all()


def test_oscillator(results):
    frame = analysis.oscillator_table(results).frame
    fair = np.array(
        [z["dho"] - max(z["ou"], z["ou_jitter"], z["ou_outliers"]) for z in rows(results)]
    )
    expected = [np.median(fair), *((fair < k).sum() for k in (-2, -1))]
    expected += [(fair > k).sum() for k in (0, 1, 2)]
    assert frame.loc["dho / best of the three"].tolist() == expected
    assert frame.loc["dho / ou", "above_2"] == sum(z["dho"] - z["ou"] > 2 for z in rows(results))


def test_no_curve_has_every_evidence(results):
    for make in (analysis.confusion_table, analysis.photometry_table, analysis.oscillator_table):
        assert "0 of 5 simulated curves" in make(results.isel(curve=slice(5))).to_text()
