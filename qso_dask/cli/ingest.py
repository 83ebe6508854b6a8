"""`qso-dask ingest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qso_dask.cli.source_options import Source, ingest_progress, with_source_options

if TYPE_CHECKING:
    from qso_dask.curves.options import IngestOptions


@with_source_options
def ingest(
    source: Source,
    out: Annotated[Path, typer.Option(metavar="STORE.zarr", help="The curve store to write.")],
    options: "IngestOptions",
) -> None:
    """Read and check light curves once, for many runs."""
    from qso_dask.pipeline.ingest import ingest as read
    from qso_dask.pipeline.ingest import summary_text

    with ingest_progress() as progress:
        store = read(source, out, options, progress)
    print(summary_text(store))
