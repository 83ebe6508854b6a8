"""The integer codes by which a model's parts select branches of the filter."""

# What sets the decay `a` and the innovation variance `q`: a compiled recursion, or any terms.
STILL, WHITE, WIENER, OU, TERMS = range(5)

# What a recursion remembers besides its last value.
NOTHING, FIXED_LAGS, SECOND_LAG, LAST_INNOVATION = range(4)

# How the measurement errors follow from the error bars. The last two are bits, and combine.
STATED, JITTER, OUTLIERS = range(3)

# How a coordinate of the sampler maps to a parameter.
NORMAL, BOUNDED, HEAVY_TAILED = range(3)

# What the filter is asked for.
CHI_SQUARE, PRODUCTS, GENERATE = range(3)

FIXED_LAG_COEFFICIENT = 0.1
STEP_DAYS = 100.0  # the lag at which a stable step has the scale gamma
MAX_TAILS = 2  # of a heavy-tailed prior
MAX_STATES = 16
MAX_SINUSOIDS = 2
MAX_FITTED_BANDS = 6
MAX_DIMENSIONS = 18
