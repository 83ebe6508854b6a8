"""Reading all of a run, to find what is damaged and which tasks are lost with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from qso_dask.curves.store import CurveStore
from qso_dask.errors import InputError
from qso_dask.runs import creation, schema
from qso_dask.runs.store import ResultStore
from qso_dask.storage.chunks import Chunks
from qso_dask.storage.files import read_if_present
from qso_dask.storage.metadata import FILE
from qso_dask.text import some

_MOST_NAMED = 3


@dataclass(eq=False)
class Damage:
    faults: list[str] = field(default_factory=list)
    """Each names a file, and what is wrong with it."""
    lost: set[tuple[str, int]] = field(default_factory=set)
    """The model and the number of each chunk of tasks with a damaged file."""

    def __str__(self) -> str:
        return some(dict.fromkeys(self.faults), _MOST_NAMED)

    @contextmanager
    def noted(self, *lost: tuple[str, int]) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not error.damage:
                raise
            self.faults.append(error.damage)
            self.lost.update(lost)


def find_damage(store: ResultStore) -> Damage:
    """Of `results.zarr`, and of the files beside it that its metadata repeat."""
    metadata, folder = store.metadata, store.folder
    damage = Damage([metadata.fault] if metadata.fault else [])
    for model in store.models:
        for number, rows in enumerate(store.blocks()):
            for variable in store.variables(model):
                with damage.noted((model, number)):
                    store.read(variable, model, rows)
    labels = [name for name in metadata.arrays() if name not in schema.TASK_VARIABLES]
    for group in (f"models/{model}" for model in store.models):
        labels += [f"{group}/statistic", *[f"{group}/band"] * bool(store.bands)]
        if not _is_copy(store, f"{group}/curve", "curve"):
            labels.append(f"{group}/curve")
    for name in labels:
        with damage.noted():
            store.check_labels(name, store.whole(name))

    stray, beside = metadata.stray_files(), {}
    if metadata.has_checksums and not metadata.fault and not folder.is_results_alone:
        beside[folder.spare_metadata.name] = read_if_present(folder.results / FILE)
        beside |= {name: text.encode() for name, text in creation.priors_files(store).items()}
    for name, content in beside.items():
        if (found := read_if_present(folder.path / name)) != content:
            stray.append(f"../{name} {'is missing' if found is None else 'has changed'}")
    # While models are added, these files are ahead of the root.
    damage.faults += [] if store.is_gaining_models() else stray
    return damage


def _is_copy(store: ResultStore, name: str, original: str) -> bool:
    """Comparing the files of ids is far quicker than decoding them."""
    pair = Chunks(store.metadata, name), Chunks(store.metadata, original)
    return all(
        len({read_if_present(chunks.path(number)) for chunks in pair}) == 1
        for number, _ in enumerate(store.blocks())
    )


def check_run(store: ResultStore) -> None:
    """Raise an InputError that names the damage, if there is any in the results or the curves."""
    if (damage := find_damage(store)).faults:
        raise store.metadata.damaged(str(damage))
    if not store.folder.is_results_alone:
        curves = store.folder.open_curves()
        curves.verify()
        check_own_curves(store, curves)


def check_own_curves(store: ResultStore, curves: CurveStore) -> None:
    """The results repeat their curves' columns, which shows damage where checksums are lacking."""
    if curves.attrs["digest"] != store.attrs["input_digest"]:
        raise curves.metadata.damaged("it does not hold the curves of the run's results")
    for name in store.object_columns():
        if not schema.equal(store.whole(name), curves.values(f"objects/{name}")):
            raise store.metadata.damaged(f"{name} disagrees with that of {curves.path.name}")
