"""The small file in which a study keeps all that its tables and figures need."""

import json
from pathlib import Path

from pydantic import BaseModel

from qso_dask.analysis.output import output_file
from qso_dask.analysis.run import Run
from qso_dask.errors import InputError, damaged
from qso_dask.storage.files import json_checksum, read_if_present


class Summary(BaseModel):
    input_digest: str
    models: list[str]
    """Those of the run's own evidences on which it rests."""
    cautions: list[str]

    def save(self, path: Path) -> None:
        with output_file(path) as file:
            content = json.loads(self.model_dump_json())
            content["checksum"] = json_checksum(content)
            file.write(json.dumps(content, indent=1).encode())


def open_summary[T: Summary](run: Run, path: Path, kind: type[T], what: str, command: str) -> T:
    """Provided that it was made on the run's present curves. `what` names it in a message."""
    if (text := read_if_present(path)) is None:
        raise InputError(f"The run has no {what}; `qso-dask {command}` makes one")
    try:
        content = json.loads(text)
        summary = kind.model_validate(content)
        recorded = content.pop("checksum", None)  # Format version 1 has none.
        if recorded not in (None, json_checksum(content)):
            raise ValueError
    except ValueError:
        remedy = f"Repeat `qso-dask {command}`, which resumes from its work"
        raise damaged(path.parent, f"{path.name} is cut short or corrupt", remedy) from None
    if summary.input_digest != run.results.attrs["input_digest"]:
        raise InputError(f"The run's curves have changed; repeat `qso-dask {command}`")
    return summary
