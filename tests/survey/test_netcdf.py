"""Every Dataset saves with `to_netcdf`, and reads back the same."""

import copy
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import yaml

import qso_dask as qd
from qso_dask.analysis import Run, write_catalogue
from tests.survey.harness import random_walks


@pytest.fixture
def check(tmp_path):
    def check(dataset):
        dataset.to_netcdf(tmp_path / "saved.nc")
        back = xr.load_dataset(tmp_path / "saved.nc")
        xr.testing.assert_equal(back, dataset)
        assert back.attrs == dataset.attrs
        for name, variable in dataset.variables.items():
            np.testing.assert_equal(back[name].attrs, variable.attrs)
            assert back[name].dtype == variable.dtype or variable.dtype.kind in "OTU"
        return back

    return check


@pytest.mark.parametrize("load_bytes", [0, 10**8])
def test_results_save(undisturbed, check, monkeypatch, load_bytes):
    monkeypatch.setattr("qso_dask.runs.results.LOAD_BYTES", load_bytes)
    results, fits = qd.open_results(undisturbed), qd.open_results(undisturbed, "ou")
    assert json.loads(check(results).attrs["cuts"])["max_error"] == 1
    assert json.loads(check(fits).attrs["priors"]) == Run(undisturbed).attributes("ou")["priors"]
    check(results.where(results["n_epochs"] > 30, drop=True))
    check(pickle.loads(pickle.dumps(fits)).sel(curve="003"))


@pytest.mark.skipif(
    tuple(map(int, xr.__version__.split(".")[:2])) < (2026, 9),
    reason="xarray cannot save numpy's own strings before 2026.9",
)
@pytest.mark.parametrize("group", [None, "models", "models/ou"])
def test_results_save_from_plain_xarray(undisturbed, check, group):
    check(xr.open_zarr(undisturbed / "results.zarr", group=group))


@pytest.mark.parametrize("model", [None, "sinusoid_ou"])
def test_results_of_version_1_save(tmp_path, check, model):
    shutil.unpack_archive(Path(__file__).parents[1] / "project/format1.zip", tmp_path)
    assert "J0123+45 é" in check(qd.open_results(tmp_path / "run", model))["curve"]


def test_evidences_and_draws_save(undisturbed, check):
    rows = random_walks(1)
    check(qd.evidence(rows["mjd"], rows["mag"], rows["mag_err"], models="ou,wiener"))
    check(Run(undisturbed).draws("003", "ou", size=10))


def test_nested_attributes_are_still_dicts(undisturbed):
    priors = qd.open_results(undisturbed, "ou").attrs["priors"]
    truth = Run(undisturbed).attributes("ou")["priors"]
    assert isinstance(priors, dict) and priors["tau"] == truth["tau"]
    assert json.loads(json.dumps(priors)) == yaml.safe_load(yaml.safe_dump(priors)) == truth
    assert copy.deepcopy(priors) == truth and priors != {}


def test_a_catalogue_keeps_the_type_of_each_setting(undisturbed, tmp_path):
    from astropy.io import fits

    write_catalogue(Run(undisturbed), tmp_path / "objects.fits")
    header = fits.getheader(tmp_path / "objects.fits", 1)
    assert header["SIMULATD"] is False and header["BAND"] is None
