import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table

from qso_dask import InputError, analysis
from qso_dask.analysis import blocks
from tests.analysis.conftest import AWKWARD


def test_the_catalogue_holds_the_runs_values(unfinished):
    frame, results = analysis.object_catalogue(unfinished), unfinished.results
    assert list(frame.index) == results.curve.values.tolist()
    np.testing.assert_array_equal(frame.log10_evidence_ou, results.log10_evidence.sel(model="ou"))
    tau = unfinished.fits("ou").tau.sel(statistic="high")
    np.testing.assert_allclose(frame.ou_tau_rest_high, tau / (1 + results.redshift))
    assert list(frame.source_margin) == results.margin.values.tolist()
    assert (frame.best_model == "").sum() == frame.margin.isna().sum() == 12
    assert frame.loc[AWKWARD[0], "status_cauchy"] == 4
    pair = analysis.object_catalogue(unfinished, "ou,wiener", parameters="cauchy")
    assert (pair.probability_ou + pair.probability_wiener).dropna().tolist() == pytest.approx(
        [1] * 30
    )
    assert "cauchy_gamma_median" in pair


@pytest.mark.parametrize("suffix", ["csv", "parquet", "fits"])
def test_each_format_reads_back_across_blocks(unfinished, suffix, tmp_path, monkeypatch):
    expected, path = analysis.object_catalogue(unfinished).reset_index(), tmp_path / f"a.{suffix}"
    monkeypatch.setattr(blocks, "BLOCK", 12)
    analysis.write_catalogue(unfinished, path)
    texts = ["curve", "source_margin", "best_model", "runner_up"]
    if suffix == "csv":
        # The parser of pandas 2 is inexact, and Python's is not.
        exact = dict.fromkeys(expected.select_dtypes(float), lambda text: float(text or "nan"))
        found = pd.read_csv(path, dtype=dict.fromkeys(texts, str), converters=exact)
        assert "'=1+1" in set(found.curve)
        found[texts] = found[texts].fillna("").map(lambda text: text.removeprefix("'"))
    elif suffix == "parquet":
        found = pd.read_parquet(path)
    else:
        with fits.open(path) as file:
            file.verify("exception")
            assert file["OBJECTS"].header["DIGEST"] == unfinished.results.attrs["input_digest"]
        table = Table.read(path, mask_invalid=False)
        assert table["ou_sigma_rest_median"].unit == units.mag / units.day**0.5
        found = table.to_pandas()
        found[texts] = found[texts].map(lambda text: text.decode("unicode_escape"))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-14, atol=1e-30)


def test_a_refused_catalogue_leaves_the_old_file(run, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(InputError, match="lacks stable"):
        analysis.write_catalogue(run, path, "ou,stable")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
