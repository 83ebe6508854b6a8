"""The account of an ingest, as text."""

from typing import Any

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.options import flag
from qso_dask.curves.quality import MIN_NIGHTS
from qso_dask.errors import on_command_line
from qso_dask.text import counted, printable


def describe(attrs: dict[str, Any]) -> str:
    """What was read as what, and what was dropped and why, from a store's attributes."""
    summary = attrs["summary"]
    band = f", band{'s' * ('wavelengths' in attrs)} {attrs['band']}" if attrs["band"] else ""
    simulated = " (simulated, not observed)" if attrs["simulated"] else ""
    keywords = ", ".join(f"{name}={value!r}" for name, value in attrs["options"].items())
    sections = {
        "Read as": summary["read_as"],
        "Times": [attrs["time_system"]],
        "Options": summary["options"] if on_command_line.get() or not keywords else [keywords],
        "Dropped rows": _counts(summary["dropped_rows"]) or ["none"],
        "Rows not read": _counts(summary["unread_rows"]),
        "Objects left out": _counts(summary["left_out"]),
        "Files not read": summary["skipped_files"],
        "Notes": summary["notes"],
        "Short curves": [
            f"{summary['few_epochs']:,} under {MIN_EPOCHS} epochs, which get no evidence; "
            f"{summary['few_nights']:,} under {MIN_NIGHTS} nights"
        ],
        "Bad error bars": [
            f"{summary['error_bars_fail']:,} of {counted(summary['error_bars_checked'], 'curve')} "
            "checked: close epochs do not scatter as the error bars say"
        ],
    }
    lines = [
        f"{attrs['source']}{simulated}: {counted(summary['curves'], 'curve')}, "
        f"{counted(summary['epochs'], 'epoch')}{band}"
    ]
    for title, entries in sections.items():
        lines += [f"  {'' if i else title:<17}{entry}" for i, entry in enumerate(entries)]
    return "\n".join(map(printable, lines))


def spelled_out(options: dict[str, Any]) -> str:
    """
    >>> spelled_out({"merge": True, "time_range": [5, 6.5]})
    '--merge --time-range 5,6.5'
    """
    words = []
    for name, value in options.items():
        words.append(flag(name))
        value = [f"{key}={x:g}" for key, x in value.items()] if isinstance(value, dict) else value
        if value is not True:
            words.append(",".join(map(str, value)) if isinstance(value, list) else str(value))
    return " ".join(words)


def _counts(counts: dict[str, int]) -> list[str]:
    ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [f"{count:,} {reason}" for reason, count in ordered if count]
