"""A run reopened for analysis: its results, parameters and light curves, or those of some ids."""

import copy
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import numpy as np
import pyarrow as pa
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from qso_dask.analysis.blocks import model_names, split_names
from qso_dask.analysis.odds import best_model
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.ingest.selection import match_wanted, wanted_ids
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import block_bounds
from qso_dask.curves.store import CurveStore
from qso_dask.errors import InputError
from qso_dask.models.model import Model
from qso_dask.models.priors import Priors
from qso_dask.models.registry import is_file, select_model, select_models
from qso_dask.options import (
    Chains,
    CurveId,
    Models,
    OneModel,
    PathName,
    Seed,
    Size,
    keyword,
    public,
)
from qso_dask.runs.attributes import for_dataset
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.method import stored_model, stored_priors
from qso_dask.runs.results import open_results
from qso_dask.runs.store import Journalled, ResultStore
from qso_dask.text import some
from qso_dask.yaml_file import validate

if TYPE_CHECKING:
    from qso_dask.inference.posterior import Posterior


_PHOTOMETRY = {
    "median_mag": {"long_name": "median magnitude of the curve", "units": "mag"},
    "max_error": {"long_name": "largest error bar", "units": "mag"},
    "max_deviation": {"long_name": "largest distance from the median, in error bars"},
}


class Run:
    """A run reopened for analysis, finished or not.

    Parameters
    ----------
    path : str or path
        The run's folder.
    ids : path or list, optional
        Only the curves with these ids.

    Examples
    --------
    >>> run = qd.Run("runs/demo")
    >>> distant = run.where(run.results.redshift > 1)
    """

    def __init__(self, path: PathName, ids: Any = None) -> None:
        self.folder = RunFolder.find(path)
        self.results = open_results(path)
        """Over (curve, model), as `open_results` gives it."""
        self.n_stored = self.results.sizes["curve"]
        self.notes: list[str] = []
        """Which curves were selected, for captions."""
        self.rows = np.arange(self.n_stored)
        """Where the selected curves are in the run's stores."""
        self._kept: dict[Hashable, Any] = {}
        self._fits: dict[str, xr.Dataset] = {}
        if ids is not None:
            options = validate({"ids": ids}, IngestOptions, "In the list of ids")
            own = pa.array(self.results["curve"].values.tolist(), pa.large_string())
            wanted, absent = match_wanted(own, wanted_ids(options))
            self._narrow(wanted)
            self.notes += absent

    @public
    def where(
        self, mask: Annotated[ArrayLike, keyword("True or False for each curve.", "array_like")]
    ) -> Self:
        """The curves for which `mask` is true.

        Returns
        -------
        Run

        Examples
        --------
        >>> few = run.where(run.results.n_epochs < 50)
        """
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != self.rows.shape:
            raise InputError(f"The mask must hold True or False for each of {len(self):,} curves")
        return self.part(mask)

    def part(self, places: Any) -> Self:
        """The curves at these places along `curve`: a slice, a mask or rising indices."""
        narrowed = copy.copy(self)
        narrowed._narrow(places)
        return narrowed

    @public
    def sample(self, size: Annotated[int, keyword("How many, at most.")]) -> Self:
        """Some of the curves: a random choice, but always the same one.

        Returns
        -------
        Run

        Examples
        --------
        >>> len(run.sample(2))
        2
        """
        if len(self) <= size:
            return self
        return self.where(np.random.default_rng(0).permutation(len(self)) < size)

    def _narrow(self, mask: Any) -> None:
        self.rows, self.results = self.rows[mask], self.results.isel(curve=mask)
        self._fits = {name: fits.isel(curve=mask) for name, fits in self._fits.items()}
        self.notes = [f"Selected: {len(self):,} of the run's {self.n_stored:,} curves."]
        self._kept = {}

    def kept[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """What several tables and figures need, made once for this selection of curves."""
        if key not in self._kept:
            self._kept[key] = make()
        return cast(T, self._kept[key])

    def best_model(self, models: list[str]) -> xr.Dataset:
        return self.kept(("best", *models), lambda: best_model(self.results, models))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Run {self.folder.path}: {len(self):,} curves, {len(self.models)} models>"

    @property
    def models(self) -> list[str]:
        """The names of its models."""
        return model_names(self.results)

    def name_of(self, model: str | Model) -> str:
        """The run's name for one model."""
        name, *others = model_names(self.results, model)
        if others:
            raise InputError(f"Name one model here; {model!r} names {1 + len(others)}")
        return name

    @public
    def definition(self, model: OneModel) -> Model:
        """One of the run's models, even if it is your own.

        Returns
        -------
        Model

        Examples
        --------
        >>> run.definition("ou")
        <Model ou: mean, sigma, tau>
        """
        name = self.name_of(model)
        if isinstance(model, Model) or is_file(model):
            return select_model(model)
        return stored_model(name, self.attributes(name))

    def definitions(self, models: Models = None) -> tuple[Model, ...]:
        """By default of the run's models. Others may be named too, if they are built in."""
        words = self.models if models is None else split_names(models)
        return select_models(self.definition(w) if w in self.models else w for w in words)

    @public
    def fits(self, model: OneModel) -> xr.Dataset:
        """One model's parameters.

        Returns
        -------
        Dataset
            Over ``(curve, statistic)``.

        Examples
        --------
        >>> tau = run.fits("ou").tau.sel(statistic="median")
        """
        if (name := self.name_of(model)) not in self._fits:
            fits = open_results(self.folder.path, name)
            if fits.sizes["curve"] != self.n_stored:
                raise InputError("Curves were added to the run after it was opened; open it again")
            # The ids are the root's, and a copy for each model would outweigh its numbers.
            fits = fits.drop_vars("curve")
            fits = fits if len(self) == self.n_stored else fits.isel(curve=self.rows)
            self._fits[name] = fits.assign_coords(self.results["curve"].coords)
        return self._fits[name]

    @property
    def settings(self) -> dict[str, Any]:
        """The attributes of `results`, but with None and bool, which a Dataset's cannot be."""
        return copy.deepcopy(self._stored.attrs)

    def attributes(self, model: str | Model) -> dict[str, Any]:
        """Those of `fits`: the model's priors and how it was computed."""
        return self._stored.model_attributes(self.name_of(model))

    @public
    def priors(self, model: OneModel) -> Priors:
        """The priors under which the run computed a model.

        Returns
        -------
        Priors

        Examples
        --------
        >>> prior = run.priors("ou").parameters["tau"]
        """
        return stored_priors(self.name_of(model), self.attributes(model))

    def outcomes(self, model: str, name: str) -> NDArray[Any]:
        """One variable of a model's tasks, such as `flags`, without opening all of its `fits`."""
        return self._stored.read(name, model, slice(0, self.n_stored), self._journal)[self.rows]

    @cached_property
    def _stored(self) -> ResultStore:
        return ResultStore(self.folder)

    @cached_property
    def _journal(self) -> Journalled:
        return self._stored.journalled()

    def place(self, name: Any) -> int:
        """Where the curve with this id is along `curve`."""
        ids = self.results["curve"].values
        found = self.kept(("place", str(name)), lambda: np.flatnonzero(ids == str(name)))
        if not found.size:
            raise InputError(
                f"The run has no curve {str(name)!r}; its ids are written like {some(ids[:3])}"
            )
        return int(found[0])

    @cached_property
    def store(self) -> CurveStore:
        """Its light curves."""
        store = self.folder.open_curves()
        if store.attrs["digest"] != self.results.attrs["input_digest"]:
            raise InputError(f"{self.folder.curves} does not hold the curves of these results")
        return store

    @public
    def curve(self, id: CurveId) -> LightCurve:
        """The cleaned epochs of one object.

        Returns
        -------
        LightCurve

        Examples
        --------
        >>> time = run.curve("sim002").time
        """
        row = int(self.rows[self.place(id)])
        return self.store.read(row, row + 1)[0]

    @property
    def photometry(self) -> xr.Dataset:
        """`median_mag`, `max_error` and `max_deviation` of each curve. It reads them all."""
        return self.kept("photometry", self._photometry)

    def _photometry(self) -> xr.Dataset:
        values = np.full((len(_PHOTOMETRY), self.n_stored), np.nan)
        for start, stop in block_bounds(self.store.objects["n_epochs"]):
            block = self.store.block("epochs", start, stop)
            mag, error, filled = block.rows["mag"], block.rows["mag_err"], block.counts > 0
            median = block.median(mag)
            each = np.array([median, error, np.abs(mag - median) / error])
            largest = np.maximum.reduceat(each, block.starts[filled], axis=1)
            values[:, start + np.flatnonzero(filled)] = largest
        columns = zip(_PHOTOMETRY.items(), values[:, self.rows], strict=True)
        variables = {name: ("curve", column, about) for (name, about), column in columns}
        return xr.Dataset(variables, self.results["curve"].coords)

    @public
    def posterior(self, id: CurveId, model: OneModel) -> Posterior:
        """One curve's weighted samples under the run's priors, by the adaptive estimator.

        Returns
        -------
        Posterior
            It also gives predictions, the power spectrum and the structure function.

        Examples
        --------
        >>> spectrum = run.posterior("sim002", "ou").power_spectrum()
        """
        from qso_dask.inference.single import infer  # it loads the compiler

        chosen = self.definition(model)
        return infer(self.curve(id), chosen, self.priors(model), self.settings["seed"])

    @public
    def draws(
        self, id: CurveId, model: OneModel, size: Size = 4000, seed: Seed = 0, chains: Chains = None
    ) -> xr.Dataset:
        """Joint draws from `posterior`.

        Returns
        -------
        Dataset
            Each parameter over `draw`.

        Examples
        --------
        >>> run.draws("sim002", "ou", size=100).tau.shape
        (100,)
        """
        draws = self.posterior(id, model).draws(size, seed, chains)
        about = for_dataset({"priors": self.attributes(model)["priors"]})
        return draws.assign_coords(curve=str(id)).assign_attrs(about)
