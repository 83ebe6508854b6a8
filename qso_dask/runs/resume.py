"""Starting a run in its folder, or checking that a request continues the run already there."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qso_dask.curves.store import CurveStore
from qso_dask.errors import InputError
from qso_dask.runs import creation, schema
from qso_dask.runs.carry import Earlier
from qso_dask.runs.damage import Damage, check_own_curves, find_damage
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.method import Method, PriorsOrigin, stored_method
from qso_dask.runs.store import ResultStore
from qso_dask.storage.files import read_if_present, sync, sync_tree

_OPTIONS = {
    "estimator": "--estimator",
    "target_error": "--target-error",
    "seed": "--seed",
    "band": "--band",
    "wavelengths": "--wavelengths",
    "time_system": "",
    "cuts": "",
    "simulated": "",
}
"""The root attributes that a run keeps for life, with the options that set them."""

_MODEL_OPTIONS = {
    "priors": "--priors, --prior-width, --period-range",
    "best_fit": "--fit",
    "trial_likelihoods": "its code or its priors have changed",
}
_MOST_SHOWN = 4


@dataclass(frozen=True, eq=False)
class Work:
    """A run that is ready for `compute`."""

    store: ResultStore
    methods: Sequence[Method]
    damage: Damage = field(default_factory=Damage)
    """What was found, and has been mended but for its tasks."""
    only: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)
    """For each of `methods` that was not asked for, the curves whose results were lost."""


def compare(
    folder: RunFolder, curves: CurveStore, methods: Sequence[Method]
) -> tuple[Earlier, list[Method]]:
    """The run in `folder`, and `methods` with those of any other model that has lost results.

    Raises an InputError that names the differences, unless the request continues that run.
    """
    store = ResultStore(folder, to_repair=True)
    damage = find_damage(store)
    left_out = {model for model, _ in damage.lost} - {method.model.name for method in methods}
    methods = [
        *methods,
        *(
            stored_method(model, store.model_attributes(model), methods[0].settings)
            for model in sorted(left_out)
        ),
    ]
    attributes = schema.root_attributes(curves, methods[0].settings)
    differences = [
        difference
        for name, option in _OPTIONS.items()
        for difference in _differences(name, store.attrs.get(name), attributes.get(name), option)
    ]
    if attributes["input_digest"] == store.attrs["input_digest"]:
        store_rows = np.arange(len(curves))
    else:
        store_rows = pd.Index(store.whole("curve"), object).get_indexer(
            pd.Index(curves.ids, object)
        )
        if not differences:
            differences += _curve_differences(store, curves, store_rows)
    if not differences and (lost := sorted(set(store.object_columns()) - set(curves.objects))):
        differences.append(f"the input lacks the run's per-object columns {', '.join(lost)}")
    differences += _other_level(store, methods[0])
    for method in methods:
        if method.model.name in store.models:
            differences += method_differences(store.model_attributes(method.model.name), method)
    if differences:
        more = len(differences) - _MOST_SHOWN
        shown = differences[:_MOST_SHOWN] + ([f"and {more} more"] if more > 0 else [])
        shown += [f"and it is damaged, where {damage}"] if damage.faults else []
        raise InputError(
            f"Cannot continue the run in {store.folder.path}: {'; '.join(shown)}. "
            "Repeat the run's own input and options, or give --out a new folder"
        )
    return Earlier(store, damage, store_rows), methods


def method_differences(stored: Mapping[str, Any], method: Method) -> list[str]:
    """What keeps `method` from continuing results that are described by `stored`."""
    model = method.model.name
    return [
        difference
        for name, value in method.describe().items()
        for difference in _differences(
            f"{model}.{name}", stored.get(name), value, _MODEL_OPTIONS.get(name, "")
        )
    ]


def open_run(
    folder: RunFolder,
    curves: CurveStore,
    methods: Sequence[Method],
    origin: PriorsOrigin | None = None,
) -> Work:
    """Make the claimed `folder` hold `curves`, its own or in its staging area, and `methods`.

    Sound results already there are kept, and so is the `origin` of their priors. A crash leaves
    either the old run or the new.
    """
    attributes = schema.root_attributes(curves, methods[0].settings)
    if not folder.has_results:
        _stage(folder, curves, attributes | (origin.attributes if origin else {}), methods, None)
        return Work(_commit(folder), methods)
    earlier, to_compute = compare(folder, curves, methods)
    store = earlier.store
    if curves.path == folder.curves and not earlier.damage.faults:
        check_own_curves(store, curves)
    new = [method for method in methods if method.model.name not in store.models]
    if not _can_stay(earlier, curves):
        kept = PriorsOrigin.from_attributes(store.attrs)
        _stage(folder, curves, attributes | (kept.attributes if kept else {}), new, earlier)
    elif new:
        creation.add_models(folder.results, new, store)
        sync_tree(folder.results)
        schema.publish(folder.results)
        sync(folder.results)
    only = {m.model.name: earlier.lost(m.model.name) for m in to_compute[len(methods) :]}
    return Work(_commit(folder), to_compute, earlier.damage, only)


def _can_stay(earlier: Earlier, curves: CurveStore) -> bool:
    """Whether the store is sound, of this format, and has these curves and per-object columns."""
    store = earlier.store
    return (
        store.metadata.has_checksums
        and store.folder.spare_metadata.exists()
        and not earlier.damage.faults
        and not store.is_gaining_models()
        and curves.attrs["digest"] == store.attrs["input_digest"]
        and set(curves.objects) == set(store.object_columns())
        and all(schema.equal(store.whole(n), values) for n, values in curves.objects.items())
    )


def _stage(
    folder: RunFolder,
    curves: CurveStore,
    attributes: Mapping[str, Any],
    new: Sequence[Method],
    earlier: Earlier | None,
) -> None:
    """Make results of `curves` in the staging area, with `earlier` ones and the `new` models."""
    staged, before = folder.staging.results, earlier.store if earlier else None
    creation.create(staged, curves, attributes)
    if before:
        creation.copy_models(before, staged)
    if new:
        creation.add_models(staged, new, before)
    creation.share(staged, files=_stage_priors_files(folder, before))
    schema.publish(staged)
    if earlier:
        earlier.copy_to(ResultStore(folder.staging))


def _stage_priors_files(folder: RunFolder, before: ResultStore | None) -> dict[str, str]:
    """By name, the text of the files of the run's priors. One that has changed is put back."""
    if not before or not before.metadata.has_checksums:
        paths = (folder if before else folder.staging).priors_files
        return {path.name: path.read_text("utf-8", "replace") for path in paths if path.exists()}
    texts = creation.priors_files(before)
    for name, text in texts.items():
        (folder.staging.path / name).write_bytes(text.encode())
        if not text.encode().startswith(found := read_if_present(folder.path / name) or b""):
            (folder.staging.path / f"{name}.changed").write_bytes(found)
    return texts


def _commit(folder: RunFolder) -> ResultStore:
    folder.commit()
    folder.journal.mkdir(exist_ok=True)
    store = ResultStore(folder)
    store.absorb_journal()
    return store


def _differences(name: str, stored: Any, requested: Any, option: str) -> Iterator[str]:
    requested = json.loads(json.dumps(requested))
    if isinstance(stored, dict) and isinstance(requested, dict):
        for key in {**stored, **requested}:
            yield from _differences(f"{name}.{key}", stored.get(key), requested.get(key), option)
    elif stored != requested:
        hint = f" ({option})" if option else ""
        yield f"{name} was {stored!r} and is now {requested!r}{hint}"


def _other_level(store: ResultStore, method: Method) -> Iterator[str]:
    """The family of the prior on `mean` sets the units of an evidence, even for a new model."""
    stored = store.model_attributes(store.models[0])["priors"]["mean"]["family"]
    asked = method.priors.for_model(method.model)["mean"].family
    if asked != stored:
        yield (
            f"the prior on mean was {stored} and is now {asked}, "
            "and evidences under the two cannot be compared (--priors)"
        )


def _curve_differences(
    store: ResultStore, curves: CurveStore, store_rows: NDArray[np.intp]
) -> Iterator[str]:
    shared = np.flatnonzero(store_rows >= 0)
    absent = np.setdiff1d(np.arange(store.n_curves), store_rows[shared], assume_unique=True)
    if absent.size:
        yield (
            f"the input lacks {absent.size:,} of the run's {store.n_curves:,} curves, "
            f"such as {store.curve_id(absent[0])!r} (its source, --ids, --limit)"
        )
    changed = shared[store.whole("curve_digest")[store_rows[shared]] != curves.digests[shared]]
    if changed.size:
        yield (
            f"the data differ for {changed.size:,} of the run's {store.n_curves:,} curves, "
            f"such as {str(curves.ids[changed[0]])!r}"
        )
