"""The means, processes, errors and volatilities that models are made of."""

from qso_dask.models.parts.bands import Disc, Echo, SharedDriver, ShiftedCopy
from qso_dask.models.parts.carma import Carma
from qso_dask.models.parts.matern import Matern32
from qso_dask.models.parts.means import Levels, Sinusoids
from qso_dask.models.parts.measurement import (
    Errors,
    Jitter,
    JitterAndLaterOutliers,
    JitterAndOutliers,
    Outliers,
)
from qso_dask.models.parts.oscillators import DampedOscillator, QuasiPeriodic
from qso_dask.models.parts.process import Process
from qso_dask.models.parts.recursions import (
    Car2,
    Car2Equal,
    Car2Fixed,
    Carma11,
    OrnsteinUhlenbeck,
    White,
    Wiener,
)
from qso_dask.models.parts.stable import CauchyWalk, StableWalk, SymmetricStableWalk
from qso_dask.models.parts.sums import OrnsteinUhlenbeckSum, PowerLaw
from qso_dask.models.parts.terms import Oscillator, Term
from qso_dask.models.parts.volatility import Arch, Garch, Volatility
