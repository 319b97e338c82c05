"""Every number that shapes the drift detector, each with its reason.

docs/statistics.md gives the formulas in which they appear. `python -m benchmarks.calibrate`
derives the weights, and `python -m benchmarks.ablation` measures what each correction earns.
"""

from math import log

from driftd.core import DAY_S

# What is tested

# Window lengths in runs. A change between two lengths loses little, so a geometric grid is enough.
STEP_WINDOWS = (2, 3, 4, 5, 6, 8, 11, 16, 23, 32, 45, 64, 91, 128, 181, 256, 362, 512, 724)
RAMP_WINDOWS = (12, 20, 32, 50, 80, 128, 200, 320, 512, 724)
# The steps and ramps of each kind of group. A tag has too few results to show a short ramp.
# Steady cases are there to show rare failures early, and over a long window cases join and leave.
# Their grid is finer, because one failure more or less in a window decides their test.
WINDOWS = {
    "suite": (STEP_WINDOWS, RAMP_WINDOWS),
    "tag": (STEP_WINDOWS[1:], RAMP_WINDOWS[2:]),
    "steady": ((6, 7, 8, 9, 11, 13, 16), ()),
}
# A window is compared with at least this many earlier runs.
LEAST_REFERENCE_RUNS = 3
# The levels of this many runs are kept one by one, which is enough for the longest window.
KEPT_RUNS = 768
# Cycles and other slow estimates are refitted at most this many runs apart.
LONGEST_REFIT_RUNS = 256
# Only this many tags are tested as groups, which bounds the state. Cases are tested regardless.
MOST_TAGS = 32
# A case is steady if it has this many results, and at most this share of them was bad.
STEADY_RESULTS, STEADY_RATE = 20, 0.015

# The false-alert budget

# This share of a year's budget accrues with time. The rest is advanced once, over a monitor's first
# few hundred runs, because a monitor that runs every minute accrues almost nothing at first.
ACCRUING_SHARE, ADVANCE_RUNS = 0.6, 100
# The time between runs is averaged over this many, so that one gap does not lower the threshold.
CADENCE_RUNS = 32
# How a metric's budget is split between the kinds of test, for 0/1 values and for other values. The
# latter keep a reserve, because stalls and rare low marks have longer tails than any model here.
BUDGET_SHARES = {
    "binary": {"suite": 0.5, "steady": 0.35, "case": 0.15},
    "graded": {"suite": 0.55, "case": 0.11},
}
# A window's weight grows as a power of its length L. It gives a fresh result about once in L runs,
# so a power of 1 would give each length the same part of the budget. Long steps get less than that
# and long ramps get more, because a bad spell looks more like a step than like a slide.
# Steady cases are there to be quick, so their longer windows get no more than their short ones.
STEP_POWER, RAMP_POWER = {"suite": 0.7, "tag": 0.7, "steady": 0.0}, 1.3
# The weights with which each kind of test spends its share. They come from benchmarks/calibrate.py.
# Tags have no share. Their weight is so low that the calibration's years hold no alarm from them.
WEIGHTS = {
    "binary": {"suite": 0.023, "steady": 10.0, "case": 0.42, "tag": 0.001},
    "graded": {"suite": 0.019, "case": 0.5, "tag": 0.001},
}

# Noise

# A change that anyone sees on a chart, by unit: 25 points, 0.25 of a score, or a factor of 3.
LARGE_CHANGE = {"linear": 0.25, "amount": log(3)}
# A distance has a smaller range. Another model's replies raise it by about this much, or more.
LARGE_DISTANCE = 0.08
# The ceiling: over this many runs or more, slow noise is at most this share of a large change.
# Amounts get a day of hourly runs, because latency has a strong daily cycle before it is known.
CEILING_RUNS, CEILING_SHARE = {"linear": 8, "amount": 24}, 1 / 9
# The usual size of slow shared noise: in log-odds for 0/1 values, as a share of the level for
# other numbers, and as a log factor for amounts. Recorded histories show noise of these sizes.
USUAL_SHARED_NOISE = {"binary": 0.3, "linear": 0.008, "amount": 0.1}
# Shared noise usually fades within this time. Longer memory is less likely, by this power.
USUAL_MEMORY_S, MEMORY_PRIOR_POWER = DAY_S / 2, 1.0
# The prior chance that a history has no slow shared noise at all. Recorded pass rates mostly show
# none, but weak noise does not show either, and it raises most false alerts where it is ruled out.
# Recorded latencies nearly always show some.
CHANCE_OF_NO_SHARED_NOISE = {"binary": 0.5, "linear": 0.6, "amount": 0.25}
# Frequent runs can share noise that is too weak to show in any one of them, and still moves a day's
# mean. So below this gap, tail chances grow by this power of the frequency. Scores need none.
FREQUENT_GAP_S, FREQUENT_POWER = DAY_S / 4, {"binary": 1.0, "linear": 0.0, "amount": 1.0}
# Theory gives the variance of 0/1 values. It is trusted as much as this many runs of evidence.
THEORY_RUNS = 40
# Other values are taken to vary by at least this share of their least effect. Otherwise a series
# that never varied would be infinitely precise.
LEAST_NOISE_SHARE = 0.2
# For the robust scatter, a difference between runs counts as at most this many times the median.
SCATTER_CLIP = 4.0

# Cycles

# Each cycle's period, and the number of parts that it is cut into: three hours, and one day.
CYCLES = ((DAY_S, 8), (7 * DAY_S, 7))
# A cycle is known once it has been seen this often, and its F ratio is at least this.
LEAST_PERIODS, LEAST_CYCLE_F = 3, 2.5
# Frequent runs leave the kept ones too soon to show a week, so hourly totals are kept this long.
HOURLY_TOTALS_S = 35 * DAY_S

# Outliers

# A run is an outlier if it is this many standard deviations from the runs just before it.
OUTLIER_SDS = 4.0
# At most this many bad outliers are set aside within this many runs. More are an intermittent
# fault, and count.
MOST_OUTLIERS, OUTLIER_RUNS = 3, 48
# Before any has been seen, outliers are expected as often as this many in this many runs.
PRIOR_OUTLIERS, PRIOR_OUTLIER_RUNS = 0.1, 100
# An alarm must survive the loss of up to this many of its worst runs.
MOST_LEFT_OUT = 3
# The chance that a history's first runs hold an outlier that was too small to be set aside.
START_OUTLIER_CHANCE = 0.02

# Single cases

# The alternatives that are tested: this share of a case's good results has turned bad.
CASE_ALTERNATIVES = (0.25, 0.7)
# However alike a suite's cases are, the others count as at most this many runs of a case's own.
CASE_PRIOR_RUNS = 20
# A graded result begins to count as an event at this share of the least effect from its mean, or at
# this many times its mean step between runs if that is more. At twice the distance it counts fully.
CASE_EVENT_EFFECTS, CASE_EVENT_STEPS = 0.5, 1.25
# One case moves more freely than a suite and matters less, so its least effect is this much larger.
CASE_EFFECT_FACTOR = {"linear": 10, "amount": 4}

# Explanations

# An estimate is clear if it is this many standard errors from zero.
CLEAR_SDS = 2.0
# It takes this many if the estimate is the largest among all onsets.
CLEAR_AT_BEST_ONSET_SDS = 3.2
# One case or tag is the headline if it accounts for this share of the change.
DOMINANT_SHARE = 0.7
# A ramp is a slide if it lasts this many runs. A shape is named if it is this probable.
SHORTEST_SLIDE, SURE_OF_SHAPE = 8, 0.8
# The onset of one case's change is looked for within this many runs.
CASE_ONSET_RUNS = 128

# The life of an incident

# To have recovered, recent runs must be this many standard errors from the changed level,
LEFT_SDS = 3.5
# within this many standard errors or this share of the least effect of the reference,
BACK_SDS, BACK_EFFECTS = 1.5, 0.75
# and show at most this share of the change.
MOST_LEFT = 0.4
RECOVERY_WINDOWS = (3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 144, 216, 324, 512)
# A fault that returns within this many runs must next stay away this many times as long.
RELAPSE_RUNS, RELAPSE_FACTOR = 16, 3
# An incident is retired when the cases that carried it have not been tried for this many runs.
RETIRED_AFTER_RUNS = 8
# An open incident alerts again when its change has grown by this factor.
CLEARLY_WORSE = 1.5
# A smaller further change is measured again at each run, until it has lasted this many.
SETTLING_RUNS = 16
# For so many runs after a change, the reference that starts there is too short to judge a case by.
YOUNG_REFERENCE_RUNS = 24
# An incident does not end while one case's latest runs have at most the first chance of being so
# bad. That case gets its own incident once the chance for any of the cases is at most the second.
SUSPECT_CHANCE, LEFT_BROKEN_CHANCE = 0.01, 0.002
# An improvement becomes the reference after this time or this many runs, whichever comes first.
# Until then a return to the old level is not a regression.
TRIAL_S, LONGEST_TRIAL_RUNS = 7 * DAY_S, 400

# Forecasts

# The detector tries many windows at many runs. The best of them beats the one test that a forecast
# works out by about this much evidence. A test holds the forecast to the detector.
FORECAST_GAIN = 2.6
# Noise that is only suspected shrinks with more results, and noise that is real does not.
FORECAST_GROWTH_POWER = 0.25
