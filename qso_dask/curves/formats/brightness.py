"""From the values of a table, be they magnitudes, fluxes or differences, to total magnitudes."""

import numpy as np
import pyarrow.compute as pc

from qso_dask.curves import units
from qso_dask.curves.formats.epochs import Epochs
from qso_dask.curves.formats.layout import Layout, NeedsOptionError
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Floats, Mask, Reason, Rows, reject
from qso_dask.curves.tables import cells

MISSING_MAG = 90
"""Magnitudes and logarithms this far from 0 are codes, such as 99.99 and -999."""
MISSING_FLUX = (-99.0, -99.99, -999.0, -9999.0, -99999.0)


def is_missing(value: Floats, error: Floats, layout: Layout) -> Mask:
    """Which values or errors, as they are written, are codes for no measurement."""
    codes = layout.format.missing + (MISSING_FLUX if layout.scale == "flux" else ())
    missing = np.isin(value, codes) | np.isin(error, codes) | ~np.isfinite(value)
    if layout.scale == "flux":
        return missing
    in_mag = units.in_one_unit(value, error, layout.scale, layout.unit, "")[0]
    return missing | (np.abs(in_mag) >= MISSING_MAG)


def zero_point_of(layout: Layout) -> float | str | None:
    """The magnitude of a flux of 1, or the column that holds it; None if it is unknown."""
    return units.zero_point_of(layout.unit) if layout.zero_point is None else layout.zero_point


def to_magnitudes(rows: Rows, epochs: Epochs, layout: Layout, options: IngestOptions) -> str:
    """Convert `rows`, which hold the values and errors as written, and say what was done."""
    scale, stated = layout.scale, zero_point_of(layout)
    zero_point = cells.as_numbers(epochs[stated]) if isinstance(stated, str) else stated
    value, error = units.in_one_unit(
        rows["mag"], rows["mag_err"], scale, layout.unit, layout.error_unit
    )
    if scale == "mag" and layout.is_difference:
        value, error = _signed_flux(value, error, epochs, layout, options)
        scale, zero_point = "flux", 0.0
    reference, origin = _reference(zero_point, epochs, layout, options)
    if scale == "flux":
        reject(rows, np.broadcast_to(np.isnan(reference), rows.shape), Reason.NO_REFERENCE_FLUX)
        value = value + reference
        reject(rows, value == 0, Reason.ZERO_FLUX)
        reject(rows, value < 0, Reason.NEGATIVE_FLUX)
        value[~(value > 0)] = np.nan
    zero_point = 0.0 if zero_point is None else zero_point
    rows["mag"], rows["mag_err"] = units.as_magnitudes(value, error, scale, zero_point)
    if layout.error is None:
        rows["mag_err"] = options.assume_error
    if layout.scale == "mag":
        return f"mag = {layout.value}{origin}"
    zero = "arbitrary zero point 0" if stated is None else f"zero point {stated}"
    return f"{scale} = {layout.value}{origin}, {zero}"


def _signed_flux(
    mag: Floats, error: Floats, epochs: Epochs, layout: Layout, options: IngestOptions
) -> tuple[Floats, Floats]:
    """The magnitudes of absolute differences as fluxes, at a zero point of 0."""
    if layout.sign is None:
        sign = f", such as {layout.format.sign}" if layout.format.sign else ""
        raise NeedsOptionError(
            f"{layout.value} is the magnitude of a difference from a reference image, and no "
            f"column gives its sign{sign}. Fetch it again with the total magnitude or flux."
        )
    if options.reference_flux:
        raise NeedsOptionError(f"{layout.value} has no unit of flux: give --reference-mag instead.")
    written = pc.utf8_lower(cells.as_text(epochs[layout.sign]))
    brighter = cells.among(written, ("t", "true", "1", "1.0", "+1", "positive"))
    fainter = cells.among(written, ("f", "false", "0", "0.0", "-1", "-1.0", "negative"))
    size = 10 ** (-0.4 * mag)
    flux = np.select([brighter, fainter], [size, -size], np.nan)
    return flux, size * error / units.MAG_PER_RELATIVE_FLUX


def _reference(
    zero_point: Floats | float | None, epochs: Epochs, layout: Layout, options: IngestOptions
) -> tuple[Floats | float, str]:
    """The flux to add to make the values total flux, and where it is from."""
    given = options.reference_flux or options.reference_mag is not None
    known_total = layout.scale != "flux" or layout.format.difference
    if known_total and not layout.is_difference:
        if given:
            raise NeedsOptionError(
                f"{layout.value} is read as the total brightness, so a reference would count the "
                "object twice. Leave out --reference-mag and --reference-flux."
            )
        return 0.0, ""
    if options.reference_flux is not None:
        if options.reference_flux and isinstance(layout.zero_point, str):
            raise NeedsOptionError("Its flux unit changes by row, so give --reference-mag instead.")
        return options.reference_flux, f" + {options.reference_flux:g}"
    if options.reference_mag is not None:
        if zero_point is None:
            raise NeedsOptionError(
                "Its flux unit is unknown, so --reference-mag needs --zero-point."
            )
        origin = f" + that of magnitude {options.reference_mag:g}"
        return np.power(10, 0.4 * (zero_point - options.reference_mag)), origin
    if not layout.is_difference:
        return 0.0, ""
    if layout.reference_mag and zero_point is not None:
        mag = cells.as_numbers(epochs[layout.reference_mag])
        valid = np.abs(mag) < MISSING_MAG
        for rule in layout.reference_valid:
            valid &= ~rule.broken(epochs[rule.column])
        owners = epochs.table.file_of_row[epochs.row]
        if np.isin(owners, owners[valid]).all():
            flux = np.where(valid, 10 ** (0.4 * (zero_point - mag)), np.nan)
            return flux, f" + that of {layout.reference_mag}"
    what = "the magnitude of a difference flux" if layout.scale == "mag" else "difference flux"
    ways = "--reference-mag" if layout.scale == "mag" else "--reference-mag or --reference-flux"
    raise NeedsOptionError(
        f"{layout.value} is {what}, and it has no reference source to add. Give the object's "
        f"brightness in the reference image with {ways}. {layout.format.ask or ''}".strip()
    )
