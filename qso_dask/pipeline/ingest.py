"""From any source of light curves to a curve store."""

import tarfile
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from qso_dask.curves import cleaning
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import ROW, Block
from qso_dask.curves.store import CurveStore
from qso_dask.curves.store_writer import StoreWriter, scratch_beside
from qso_dask.curves.summary import describe
from qso_dask.errors import InputError
from qso_dask.yaml_file import validate

Progress = Callable[[str, int, int], None]


def ingest(
    source: Any,
    out: str | PathLike[str],
    options: IngestOptions | None = None,
    progress: Progress | None = None,
    **reading_options: Any,
) -> CurveStore:
    """Read, clean and store the light curves of `source`."""
    import pandas as pd

    given = options.given if options else {}
    options = validate(given | reading_options, IngestOptions, "In the reading options")
    out, objects = Path(out), None
    name = "table" if isinstance(source, pd.DataFrame) else str(source)
    if isinstance(source, pd.DataFrame):
        table = source
    elif source == "demo":
        from qso_dask.pipeline.demo import simulate_demo

        table, objects = simulate_demo()
    elif source == "stripe82" and options.data_dir:
        with tarfile.open(options.data_dir / "QSO_S82.tar.gz") as tar:
            epochs = [
                (Path(member.name).name, *map(float, line.split()[3:6]))
                for member in tar
                if (stream := tar.extractfile(member))
                for line in stream
            ]
        table = pd.DataFrame(epochs, columns=["id", "mjd", "mag", "mag_err"])
    elif Path(source).is_file():
        table = pd.read_csv(source, dtype={"id": str})
    else:
        raise InputError(f"{source} is not a file or a catalogue entry")
    ids = sorted(set(table["id"].astype(str)), key=lambda x: (len(x), x))[: options.limit]
    curve = pd.Index(ids).get_indexer(table["id"].astype(str))
    rows = np.zeros(len(table), ROW)
    rows["time"], rows["mag"], rows["mag_err"] = table["mjd"], table["mag"], table["mag_err"]
    cleaning.cut_rows(rows, options)
    block = Block.ordered(rows[curve >= 0], curve[curve >= 0], len(ids))
    cleaning.cut_curves(block, options)
    with scratch_beside(out) as scratch:
        writer = StoreWriter(scratch / "store")
        writer.append(ids, *cleaning.finish(block, options))
        if objects is not None:
            for column, values in objects.set_index("id").loc[ids].items():
                kind = float if values.dtype.kind in "fi" else np.dtypes.StringDType()
                writer.add_column(column, np.array(values.tolist(), kind), {"description": column})
        summary: dict[str, Any] = {k: [] for k in ("read_as", "options", "skipped_files", "notes")}
        writer.close(
            {
                "source": name,
                "band": options.band,
                "time_system": "MJD",
                "cuts": options.cuts,
                "simulated": name == "demo",
                "summary": summary | {"unread_rows": {}, "left_out": {}},
            }
        )
        (scratch / "store").rename(out)
    return CurveStore.open(out)


def summary_text(store: CurveStore) -> str:
    """What was read as what, and what was dropped and why, as plain text."""
    return describe(store.attrs)
