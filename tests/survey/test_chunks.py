"""Reading and writing chunk files directly, against Zarr's own reading and writing."""

import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, ZstdCodec

from qso_dask.survey.chunks import Chunks

OURS = {"compressors": BloscCodec(), "chunk_key_encoding": {"name": "default", "separator": "."}}
ENCODINGS = [OURS, OURS | {"compressors": ZstdCodec()}, {"compressors": BloscCodec()}]
LAYOUTS = [((11,), (4,), ()), ((11, 3), (4, 3), ()), ((11, 3), (4, 1), (2,))]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(("shape", "chunks", "column"), LAYOUTS)
@pytest.mark.parametrize(("dtype", "fill"), [("f8", np.nan), ("i1", 0)])
def test_chunks_agree_with_zarr(tmp_path, encoding, shape, chunks, column, dtype, fill):
    array = zarr.create_group(tmp_path).create_array(
        "a", shape=shape, chunks=chunks, dtype=dtype, fill_value=fill, **encoding
    )
    truth = np.random.default_rng(0).uniform(1, 99, shape).astype(dtype)[:, *column]
    truth[4:8] = fill
    direct = Chunks(tmp_path, array, column)
    array[:4, *column] = truth[:4]
    direct.write(8, truth[8:])
    np.testing.assert_array_equal(array[:, *column], truth, strict=True)
    for rows in (slice(None), slice(3, 9), slice(5, 6), slice(8, 99), slice(2, 2)):
        np.testing.assert_array_equal(direct.read(rows), truth[rows], strict=True)


def test_a_file_that_is_cut_short_is_an_error(tmp_path):
    array = zarr.create_group(tmp_path).create_array("a", data=np.arange(99.0), **OURS)
    file = tmp_path / "a" / "c.0"
    file.write_bytes(file.read_bytes()[:-5])
    with pytest.raises(RuntimeError, match="cut short"):
        Chunks(tmp_path, array).read(slice(None))
