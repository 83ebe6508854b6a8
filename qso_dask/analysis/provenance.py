"""What a run read, dropped and failed at, and the settings that made its numbers."""

import json
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from qso_dask.analysis.run import Run
from qso_dask.analysis.table import Table
from qso_dask.inference.result import Flag, Status
from qso_dask.text import counted

_MOST_CAUSES = 30


def settings(run: Run) -> dict[str, str]:
    """The run's attributes, with one entry for each cut."""
    attributes = run.settings
    cuts = {f"cut: {name}": value for name, value in attributes.pop("cuts").items()}
    return {name: _spelled(value) for name, value in (attributes | cuts).items()}


def methods(run: Run, model: str) -> dict[str, str]:
    """One model's priors, and how it was computed."""
    attributes = run.attributes(model)
    own = {key: str(attributes[key]) for key in ("algorithm_version", "best_fit")}
    for stem, prior in attributes["priors"].items():
        bells = "; tail: ".join(map(_numbers, [prior, *prior.get("tails", ())]))
        own[f"prior on {stem}"] = prior["family"] + f" ({bells})" * bool(bells)
    return own


def _numbers(prior: dict[str, Any]) -> str:
    numbers = {k: x for k, x in prior.items() if k not in ("family", "tails") and x is not None}
    return ", ".join(f"{k} {x:.10g}" for k, x in numbers.items())


def grouped(entries: dict[str, dict[str, Any]]) -> dict[tuple[str, Any], str]:
    """From each model's settings to the models that share each (setting, value)."""
    groups: dict[tuple[str, Any], list[str]] = {}
    for model, own in entries.items():
        for item in own.items():
            groups.setdefault(item, []).append(model)
    ordered = sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1])))
    return {item: ", ".join(models) for item, models in ordered}


def settings_table(run: Run) -> Table:
    frame = pd.Series(settings(run), name="value").rename_axis("setting").to_frame()
    return Table("Settings and cuts", frame)


def priors_table(run: Run) -> Table:
    groups = grouped({model: methods(run, model) for model in run.models})
    frame = pd.Series(groups, name="models").rename_axis(["setting", "value"]).to_frame()
    return Table("Priors and methods", frame)


def history_table(run: Run) -> Table:
    columns = ["started", "cluster", "package_version", "tasks", "seconds", "compute_seconds"]
    commands = []
    with suppress(OSError):
        for line in (run.folder.logs / "history.jsonl").read_text(errors="replace").splitlines():
            with suppress(ValueError):  # a killed driver may leave half a line
                commands.append(json.loads(line))
    frame = pd.DataFrame(commands, columns=columns).set_index("started")
    return Table("Commands that computed", frame, formats=dict.fromkeys(columns, ",.1f"))


def task_tables(run: Run) -> list[Table]:
    """Each model's tasks by status and flag; then, if any failed, the causes."""
    rows: dict[str, list[Any]] = {}
    examples: dict[tuple[str, str], int] = {}
    causes: Counter[tuple[str, str]] = Counter()
    for model in run.models:
        status, flags = run.results["status"].sel(model=model).values, run.outcomes(model, "flags")
        rows[model] = [*np.bincount(status, minlength=len(Status))]
        rows[model] += [np.count_nonzero(flags & int(flag)) for flag in Flag]
        if (failed := np.flatnonzero(status == Status.FAILED)).size:
            texts = run.outcomes(model, "failure")[failed].tolist()
            for place, cause in zip(failed.tolist(), texts, strict=True):
                causes[model, cause] += 1
                examples.setdefault((model, cause), place)
    columns = [str(member.name).lower() for member in (*Status, *Flag)]
    frame = pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("model")
    headers = {name: name.replace("_", " ") for name in columns}
    note = f"The last {len(Flag)} columns count flags on the parameters, not statuses."
    tables = [Table("Tasks", frame, [note], headers=headers)]
    if causes:
        ids = run.results["curve"].values
        common = [(*key, ids[examples[key]], n) for key, n in causes.most_common(_MOST_CAUSES)]
        frame = pd.DataFrame(common, columns=["model", "cause", "first_curve", "tasks"])
        note = (
            f"{counted(causes.total(), 'task')} failed; these are {len(common)} of "
            f"{counted(len(causes), 'cause')}. `qso-dask run --retry` computes them again."
        )
        tables.append(Table("Failures", frame.set_index("model"), [note]))
    return tables


def _spelled(value: Any) -> str:
    return "none" if value is None else str(value)
