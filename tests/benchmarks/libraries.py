"""The two jobs that the package does itself although a library offers them."""

import io
import tempfile
import timeit
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import zarr

from qso_dask.storage.chunks import Chunks, encoding


def least(function, number):
    return 1e3 * min(timeit.repeat(function, number=number, repeat=5)) / number


def chunks():
    with tempfile.TemporaryDirectory() as folder:
        values, root = np.random.default_rng(0).normal(size=1024), zarr.open_group(folder)
        theirs = root.create_array("x", shape=(4096,), chunks=(1024,), dtype="f8", **encoding())
        node = theirs.metadata.to_dict()
        store = SimpleNamespace(path=Path(folder), node=lambda name: node, has_checksums=True)
        ours = Chunks(store, "x")
        write = least(lambda: theirs.__setitem__(slice(1024), values), 100)
        plain = least(lambda: ours.path(0).write_bytes(ours.encode(values)), 100)
        print(f"Writing a chunk, unsynced: Zarr {write:.2f} ms, directly {plain:.2f} ms")
        read, plain = least(lambda: theirs[:1024], 100), least(lambda: ours.read(slice(1024)), 100)
        print(f"Reading it: Zarr {read:.2f} ms, directly {plain:.2f} ms")


def rows():
    lines = ["1,55000.5,20.1,0.02"] * 100_000
    options = pyarrow.csv.ReadOptions(use_threads=False, autogenerate_column_names=True)
    text = "\n".join(lines)
    theirs = least(lambda: pyarrow.csv.read_csv(io.BytesIO(text.encode()), options), 3)
    ours = least(
        lambda: pc.split_pattern(pc.split_pattern(pa.array([text]), "\n").flatten(), ","), 3
    )
    print(f"100,000 rows: pyarrow.csv {theirs:.1f} ms, pyarrow's string functions {ours:.1f} ms")
    saved = {
        "runs of spaces": ("1  55000.5 20.1\n10 55001.5 20.2", " "),
        "a short row": ("1,55000.5,20.1,0.02\n1,55001.5,20.2", ","),
        "a comment between rows": ("1,55000.5,20.1\n# night two\n1,55001.5,20.2", ","),
    }
    for name, (text, separator) in saved.items():
        try:
            parse = pyarrow.csv.ParseOptions(delimiter=separator)
            pyarrow.csv.read_csv(io.BytesIO(text.encode()), options, parse)
        except pa.ArrowInvalid:
            print(f"pyarrow.csv refuses {name}")


if __name__ == "__main__":
    chunks()
    rows()
