"""Any bytes give curves or an `InputError`.

For a longer search: QSO_DASK_FUZZ_SEEDS=1000 make test ARGS=tests/curves/test_fuzz.py
"""

import os
import random

import numpy as np
import pytest

from qso_dask.curves.tables import text
from qso_dask.errors import InputError
from tests.curves.helpers import one_curve, survey
from tests.curves.test_surveys import CASES
from tests.curves.test_text import STYLES

ECSV = """# %ECSV 1.0
# ---
# datatype:
# - {name: time, unit: h, datatype: float64}
# - {name: flux, unit: mJy, datatype: float64}
# - {name: flux.mask, datatype: bool}
# - {name: err, unit: uJy, datatype: float64}
# meta: !!omap
# - __serialized_columns__:
#     flux:
#       __class__: astropy.table.column.MaskedColumn
#       data: !astropy.table.SerializedColumn {name: flux}
#       mask: !astropy.table.SerializedColumn {name: flux.mask}
time flux flux.mask err
1.5 3.5 False 20
2.5 3.6 True 20
"""
ONE = one_curve()
FILES = [
    *((style(table), {}) for style in STYLES.values() for table in (survey(), ONE)),
    *(case[:2] for case in CASES.values()),
    *[
        (ECSV, {}),
        (survey().groupby("id").agg(list).to_csv(), {}),
        (survey().assign(z=1.5, ra=10, dec=-5, flag=0, band="g").to_csv(index=False), {}),
        ("1\n12\n" + ONE.to_csv(sep=" ", index=False, header=False), {"unit": "log-flux"}),
        ("date,flux (mJy),err (%),zp\n2020-01-31T12:00,3.5,2,25\n2020-02-01,3.6,2,25\n", {}),
        ("jd,magpsf,sigmapsf,isdiffpos,magnr\n2458300.5,20,0.1,t,18\n2458301.5,20,0.1,f,18\n", {}),
    ]
    * 8,
]
PIECES = [
    *(bytes([byte]) for byte in b",;|\t \n\r\"'#%\\[](){}<>.-+eE0\0\x1a\x85\xff"),
    *b"nan inf -inf 1e999 1e-999 1e308 -1e308 5e-324 0x1F -99 null 2020-13-45 9999-01-01".split(),
    *b'id mjd mag flux err band ra dec z mag.mask (mmag) (dex) (1e999Jy) [] [1,2] [[1]] ""'.split(),
    *(character.encode() for character in "\ufeff\u2212\u00a0\u2028\u0663\u00b2\U0001f52d"),
    b"9" * 30,
    b"Total,",
]
OPTIONS = [{"unit": "flux"}, {"id_from_file": True}, {"assume_error": 0.1}, {"bin": 1, "clip": 3}]


def damaged(rng, content):
    data = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        start = rng.randint(0, min(len(data), rng.choice([60, 10**6])))
        stop, piece = start + rng.choice([0, 0, 1, 5, 40]), rng.choice(PIECES)
        match rng.randrange(8):
            case 0:
                data[start:stop] = rng.randbytes(rng.randint(0, 8))
            case 1:
                data[start:start] = data[start:stop] * rng.randint(1, 30)
            case 2:
                del data[start:]
            case 3:
                data = data.replace(rng.choice([b",", b" ", b".", b"\n", b"0"]), piece)
            case 4 | 5:
                words = data.replace(b",", b" ").split() or [b""]
                data = data.replace(rng.choice(words), piece)
            case _:
                data[start:stop] = piece
    return bytes(data[:20_000])


@pytest.mark.parametrize("seed", range(int(os.environ.get("QSO_DASK_FUZZ_SEEDS", 4))))
def test_any_bytes_give_curves_or_an_input_error(ingest, write, monkeypatch, seed):
    rng, n_read = random.Random(seed), 0
    if seed % 4 == 3:
        monkeypatch.setattr(text, "BLOCK_CHARACTERS", 500)
    for _ in range(75):
        content, options = rng.choice(FILES)
        noise = b"".join(rng.choices(PIECES, k=rng.randint(0, 200)))
        content = damaged(rng, content if rng.random() < 0.9 else noise)
        options = options | (rng.choice(OPTIONS) if rng.random() < 0.2 else {})
        try:
            store = ingest(write("a.txt", content), **options)
        except InputError as error:
            # That is said of a library's error, which only astropy has reason to raise on text.
            assert "It cannot be read" not in str(error) or b"%ECSV" in content, content
            assert type(error) is InputError and str(error).isprintable(), content
            continue
        n_read += 1
        for curve in store.read(0, len(store)):
            assert np.isfinite([curve.time, curve.mag, curve.mag_err]).all(), content
            assert (curve.mag_err > 0).all() and (curve.time[1:] >= curve.time[:-1]).all(), content
    assert 10 < n_read < 65
