"""Each pair's row, the counts of detections, and their tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from qso_dask.analysis.output import output_file
from qso_dask.analysis.parameters import redshifts
from qso_dask.analysis.run import Run
from qso_dask.analysis.summary import Summary, open_summary
from qso_dask.analysis.table import Table
from qso_dask.curves.bands import Bands
from qso_dask.curves.rows import Floats
from qso_dask.engine.trials import Outcomes
from qso_dask.errors import InputError, damaged
from qso_dask.inference.result import Status
from qso_dask.studies.lags import STUDY
from qso_dask.studies.lags.pairs import LEVELS, NUMBERS, WITH, WITHOUT
from qso_dask.text import counted

DETECTION = 1.0
"""The log10 Bayes factor above which a lag counts as detected."""
SURE = 0.975
"""And so probable must its sign be: a band that is only smoother gives a Bayes factor too."""
SURVEY = 20
"""So many objects are a survey, whose negative lags can count its false ones."""

_LAGS = ["lag", "lag_low", "lag_high"]
_MOST_LISTED, _MOST_DRAWN, _BLOCK = 20, 4, 2**14


class Lags(Summary):
    """All that the tables need; its size does not grow with the survey's."""

    reference: str
    n_objects: int
    leaders: list[dict[str, Any]]
    detections: list[dict[str, Any]]
    drawn: list[str]
    """The objects that have a figure."""


def files(run: Run) -> list[Path]:
    """The summary, the table, the posteriors and the folder of figures."""
    return [run.folder.path / name for name in STUDY.outputs]


def gather(
    run: Run, bands: Bands, trials: Any, outcomes: Outcomes
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each trial, and the causes of failures. The posteriors go to their file."""
    ids, names, parts, causes = run.results["curve"].values, np.array(bands.names, object), [], []
    quantiles = pa.list_(pa.float32(), len(LEVELS))
    kinds = {
        "curve": pa.string(),
        "band": pa.string(),
        "gain": pa.float32(),
        "offset": pa.float32(),
    }
    schema = pa.schema(kinds | {"lag": pa.float32(), "quantiles": quantiles})
    with (
        output_file(files(run)[2]) as file,
        pyarrow.parquet.ParquetWriter(file, schema, write_page_checksum=True) as writer,
    ):
        for places, values, failed in outcomes.blocks(_BLOCK):
            status = np.nan_to_num(values[:, NUMBERS.index("status")], nan=Status.FAILED).astype(
                int
            )
            values[status > Status.NOT_CONVERGED] = np.nan
            labels = {"curve": ids[trials["row"][places]], "band": names[trials["band"][places]]}
            part = pd.DataFrame(labels | dict(zip(NUMBERS, values.T, strict=False)))
            rest = pa.array(values[:, len(NUMBERS) :].ravel(), pa.float32())
            own = {name: part[name] for name in schema.names[:-1]}
            writer.write_table(
                pa.table(
                    own | {"quantiles": pa.FixedSizeListArray.from_arrays(rest, len(LEVELS))},
                    schema,
                )
            )
            words = np.array([own.name.lower() for own in Status], object)
            parts.append(part.assign(status=words[status]).drop(columns="offset"))
            causes += failed
    frame = pd.concat(parts, ignore_index=True)
    frame["in_gaps"] = frame["share_in_gaps"] > 0.5
    if (redshift := redshifts(run.results)) is not None:
        for name in _LAGS:
            frame[name.replace("lag", "lag_rest")] = frame[name] / (
                1 + redshift.values[trials["row"]]
            )
    frame["q_value"] = np.nan
    for band in names[1:] if len(run) >= SURVEY else ():
        own = frame[(frame["band"] == band) & _has_sign(frame)]
        frame.loc[own.index, "q_value"] = q_values(
            own["log10_bayes_factor"].to_numpy(), _is_physical(own, bands)
        )
    return frame, causes


def _has_sign(frame: pd.DataFrame) -> Any:
    return (frame["probability_positive"] - 0.5).abs() > SURE - 0.5


def _is_physical(frame: pd.DataFrame, bands: Bands) -> Any:
    """A band that is bluer than the reference should lead it, and any other should follow."""
    bluer = [name for name, own in zip(*bands, strict=True) if 0 < own < bands.wavelengths[0]]
    return ((frame["probability_positive"] > 0.5) != frame["band"].isin(bluer)).to_numpy()


def q_values(strength: Floats, physical: Any) -> Floats:
    """The least false-discovery rate of a list that holds each; NaN for an unphysical lag.

    Noise gives either sign alike, so those of the wrong sign count the false among the others.

    >>> q_values(np.arange(5.0), np.array([1, 0, 1, 1, 1], bool)).round(2)
    array([0.5 ,  nan, 0.33, 0.33, 0.33])
    """
    order, found = np.argsort(-strength, kind="stable"), np.empty(len(strength))
    rate = (1 + np.cumsum(~physical[order])) / np.cumsum(physical[order]).clip(1)
    found[order] = np.minimum.accumulate(rate[::-1])[::-1].clip(max=1)
    return np.where(physical, found, np.nan)


def summarise(run: Run, bands: Bands, frame: pd.DataFrame, causes: list[str]) -> Lags:
    tested, rows = frame[frame["lag"].notna()], []
    if tested.empty:
        raise InputError(f"No pair of bands has a lag. {' '.join(causes[:1])}")
    for band, own in tested.groupby("band", sort=False) if len(run) >= SURVEY else ():
        favoured = own[own["log10_bayes_factor"] > DETECTION]
        found = favoured[_has_sign(favoured)]
        positive, physical = (found["probability_positive"] > 0.5).sum(), _is_physical(found, bands)
        counts = {"tested": len(own), "positive": positive, "negative": len(found) - positive}
        counts |= {"in_gaps": found["in_gaps"].sum(), "no_sign": len(favoured) - len(found)}
        rate = min(1.0, (~physical).sum() / max(physical.sum(), 1)) if len(found) else None
        rows.append(
            {"band": band, **{k: int(n) for k, n in counts.items()}, "false_discovery_rate": rate}
        )
    ranked = tested.iloc[np.lexsort((-tested["log10_bayes_factor"], ~_has_sign(tested)))]
    listed = tested if len(tested) <= _MOST_LISTED or len(run) == 1 else ranked[:_MOST_LISTED]
    cautions = [f"{counted(len(causes), 'pair')} failed, as with: {causes[0]}."] if causes else []
    if rough := int((frame["status"] == "not_converged").sum()):
        cautions.append(f"Not converged: {counted(rough, 'pair')}; see log10_bayes_factor_error.")
    return Lags(
        input_digest=run.results.attrs["input_digest"],
        models=[],
        cautions=cautions,
        reference=bands.names[0],
        n_objects=len(run),
        leaders=listed.to_dict("records"),
        detections=rows,
        drawn=list(ranked["curve"].unique()[:_MOST_DRAWN]),
    )


def save_table(run: Run, frame: pd.DataFrame) -> None:
    with output_file(files(run)[1]) as file:
        file.write(Table("", frame.set_index("curve")).to_csv().encode())


def open_lags(run: Run) -> Lags:
    return open_summary(run, files(run)[0], Lags, "search for lags", "lags")


def posteriors(run: Run, name: str) -> pd.DataFrame:
    """Of one object's bands."""
    path = files(run)[2]
    try:
        with path.open("rb") as file:
            only = [("curve", "=", name)]
            table = pyarrow.parquet.read_table(file, filters=only, page_checksum_verification=True)
    except OSError, pa.ArrowException:
        remedy = "Repeat `qso-dask lags`, which resumes from its work"
        raise damaged(path.parent, f"{path.name} is missing or corrupt", remedy) from None
    return table.to_pandas().dropna(subset="lag")


def tables(found: Lags) -> list[Table]:
    frame = pd.DataFrame(found.leaders).set_index(["curve", "band"])
    shown = [*_LAGS, "lag_rest", "log10_bayes_factor", "probability_positive", "q_value"]
    flagged = np.where(frame["in_gaps"], "yes", "")
    frame = frame.reindex(columns=shown).astype(float).dropna(axis=1, how="all")
    note = (
        f"In days behind {found.reference}, in the observer's frame: the median and 68% interval "
        f"of the centroid of {WITH.name}. B is its Bayes factor against {WITHOUT.name}, which has "
        "no lag. lags.csv has every pair."
    )
    if flagged.any():
        frame["in gaps"] = flagged
        note += " A lag in gaps puts most of one band where the other has no data: distrust it."
    headers = {"lag_low": "low", "lag_high": "high", "lag_rest": "rest frame", "q_value": "q"}
    headers |= {"log10_bayes_factor": "log10 B", "probability_positive": "P(lag > 0)"}
    formats = dict.fromkeys(shown, ".2f")
    title = "The strongest lags" if found.detections else "Lags"
    made = [Table(title, frame, [note], formats=formats, headers=headers)]
    if found.detections:
        note = (
            f"A detection has log10 B over {DETECTION:g}, and a sign that is {SURE:.1%} sure; "
            "no_sign has only the first, as for a band that is smoother but not later. A redder "
            "band cannot lead, so detections of the wrong sign count the false among the others."
        )
        frame = (
            pd.DataFrame(found.detections).set_index("band").astype({"false_discovery_rate": float})
        )
        title = f"Detections among {counted(found.n_objects, 'object')}"
        made.append(Table(title, frame, [note], formats={"false_discovery_rate": ".0%"}))
    return made
