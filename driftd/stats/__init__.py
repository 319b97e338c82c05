"""Arrays in, numbers out. Nothing here knows of models, tables or alerts."""

from driftd.stats.arrays import (
    Bools,
    Floats,
    Ints,
    cusum,
    last_seen,
    log_sum,
    ratio,
    running,
    sums_since,
)
from driftd.stats.estimates import mixture_quantiles, periodic_profile, slope_with_margin
from driftd.stats.exact import Stratum, paired_tails
from driftd.stats.noise import CANDIDATES
from driftd.stats.rates import Z_90, tail_exponent, wilson_interval

__all__ = [
    "CANDIDATES",
    "Z_90",
    "Bools",
    "Floats",
    "Ints",
    "Stratum",
    "cusum",
    "last_seen",
    "log_sum",
    "mixture_quantiles",
    "paired_tails",
    "periodic_profile",
    "ratio",
    "running",
    "slope_with_margin",
    "sums_since",
    "tail_exponent",
    "wilson_interval",
]
