"""How the measurement errors follow from the error bars."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from qso_dask.curves.rows import Floats
from qso_dask.kernels import codes
from qso_dask.models import parameters as p
from qso_dask.models.parameters import Parameter


@dataclass(frozen=True)
class Errors:
    """The error bars are right. Its subclasses say how they may be wrong."""

    code: ClassVar[int] = codes.STATED
    parameters: ClassVar[tuple[Parameter, ...]] = ()

    def variance(self, values: Mapping[str, float], stated: Floats) -> Floats:
        """That of the measurements, outliers apart, given the squares of their error bars."""
        return stated


class Jitter(Errors):
    """The measurement variance is (error_scale e_i)^2 + jitter^2."""

    code = codes.JITTER
    parameters: ClassVar[tuple[Parameter, ...]] = (p.ERROR_SCALE, p.JITTER)

    def variance(self, values: Mapping[str, float], stated: Floats) -> Floats:
        return values["error_scale"] ** 2 * stated + values["jitter"] ** 2


class Outliers(Errors):
    """With the chance outlier_fraction, the measurement variance is e_i^2 + outlier_scatter^2.

    After each epoch the filter merges the two cases into a Gaussian of their mean and variance.
    """

    code = codes.OUTLIERS
    parameters: ClassVar[tuple[Parameter, ...]] = (p.OUTLIER_FRACTION, p.OUTLIER_SCATTER)


class JitterAndOutliers(Jitter, Outliers):
    """The variance of `Jitter`, to which an outlier adds outlier_scatter^2."""

    code = codes.JITTER | codes.OUTLIERS
    parameters = Jitter.parameters + Outliers.parameters


class JitterAndLaterOutliers(JitterAndOutliers):
    """The same errors, for an OU process alone. The filter merges an epoch's two cases only after
    the next epoch, which is far closer to the exact likelihood and takes twice as long."""
