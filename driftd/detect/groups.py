"""The groups of cases that are tested together, each with the noise that its cases share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftd.core import DAY_S, Scope
from driftd.detect.panel import Panel
from driftd.stats import (
    MEMORY,
    STEP_EQUIVALENT,
    Belief,
    Contrast,
    Floats,
    Ints,
    Noise,
    Shape,
    burst_limit,
    inflation,
    log_prior,
    ratio,
    running,
    tail_exponent,
)

# A case that fails this often counts half among the steady ones.
_STEADY_RATE = 0.025
# A single failure among cases that never fail would otherwise be an infinite residual.
_LEAST_COUNT_VARIANCE = 0.25
# A series is taken to have at least this much noise, as a share of its least effect.
_LEAST_NOISE = 0.2
# Tails are taken to be this much heavier than they have yet shown.
_UNSEEN_KURTOSIS = 1.0
# With these a window's total is close to normal.
_LONG_WINDOW, _MANY_EVENTS = 48, 30
# Frequent runs trace a daily cycle as well as spells. One disturbance fitted to both forgets too
# fast, so its effect is taken to be this much larger.
_CAUTION_BY_GAP_S = {3600: 1.5, 4 * 3600: 1.0}
_RUNS_BEFORE_JUMP, _LONG_MEMORY = 4, 0.8
# Priors. Spells usually last up to half a day, and move the log-odds by up to about 0.4.
_CHANCE_OF_NO_SPELLS = 0.25
_USUAL_SPELL_S = DAY_S / 2
_USUAL_LOG_ODDS_VARIANCE = 0.2


@dataclass(frozen=True)
class Measure:
    """Several windows of one group, each against the runs before it."""

    # The fitted rise at the window's last run, and the level before the window.
    rise: Floats
    before: Floats
    # Minus the log of the chance that noise alone rises so far.
    evidence: Floats
    # The same if the noise were white and of variance 1, and how much more noise is expected.
    exponent: Floats
    inflation: Floats
    # The variance of `rise` under that white noise, allowing for the new level.
    variance: Floats


@dataclass(frozen=True)
class _Windows:
    """A group's contrast in each of several windows."""

    starts: Ints
    stops: Ints
    # The rows before this one are trusted to show noise alone.
    calm: Ints
    excess: Floats
    information: Floats
    variance: Floats
    share: Floats
    growth: Floats
    # Of [window, candidate noise].
    inflation: Floats


class Group:
    def __init__(self, panel: Panel, scope: Scope, suite: "Group | None" = None) -> None:
        self.panel, self.scope = panel, scope
        # A small group has few events to learn its noise from, so it also learns from the suite.
        self._suite = None if scope.kind == "suite" else suite or Group(panel, Scope())
        self.members = np.array(
            [scope.name in case.tags if scope.kind == "tag" else True for case in panel.cases],
            dtype=float,
        )
        if scope.kind == "case":
            self.members = np.array([case.key == scope.name for case in panel.cases], dtype=float)

    @cached_property
    def _steadiness(self) -> Floats:
        panel = self.panel
        if not panel.binary:
            return 0.25 / (panel.case_variance + 0.25)
        # A failure is weighed by the case's other results, so that it does not discount itself.
        rate = ratio(np.maximum(panel.totals.sum - 1, 0), panel.totals.count)
        weights: Floats = 1 / (1 + (rate / _STEADY_RATE) ** 2)
        return weights

    def weights(self, known: Ints | slice) -> Floats:
        return self._steadiness[known] if self.scope.kind == "steady" else self.members

    def total(self, values: Floats, known: Ints | slice, power: int = 1) -> Floats:
        """Sum [comparison, case] values over the group's cases."""
        if self.scope.kind != "steady":
            return np.asarray(values @ self.members)
        weights = self._steadiness[known]
        total: Floats = np.einsum("ij,ij->i", values, weights if power == 1 else weights**power)
        return total

    @cached_property
    def _each_run(self) -> tuple[Floats, Floats, Floats]:
        """Each run's excess, its variance if cases were independent, and the group's size."""
        panel, each = self.panel, self.panel.each_run
        known = slice(1, None) if panel.binary else slice(None, -1)
        variance = self.total(each.information * panel.case_variance[known], known, 2)
        return self.total(each.excess, known), variance, self.total(panel.counts, known)

    @cached_property
    def residuals(self) -> Floats:
        excess, variance, _ = self._each_run
        return ratio(excess, np.sqrt(variance + self.panel.binary * _LEAST_COUNT_VARIANCE))

    @cached_property
    def _least_variance(self) -> Floats:
        panel, (_, variance, size), known = self.panel, self._each_run, slice(None, -1)
        level = ratio(self.total(panel.counts * panel.totals.mean[1:], known), size)
        return ratio((_LEAST_NOISE * panel.least_rise(level) * size) ** 2, variance)

    @cached_property
    def _noise(self) -> Noise:
        return Noise(self.residuals, None if self.panel.binary else self._least_variance)

    @cached_property
    def _power(self) -> tuple[Floats, Floats]:
        """Before each row: the residuals' mean square, and the size of their typical outlier."""
        count = np.maximum(np.arange(len(self.panel) + 1.0) - 1, 1)
        second = running(self.residuals**2 + self._least_variance) / count + 1e-300
        kurtosis = running(self.residuals**4) / count / second / second
        return second, np.sqrt((np.maximum(kurtosis - 3, 0) + _UNSEEN_KURTOSIS) * second)

    def _failing_together(self, most_sds: float = np.inf) -> Floats:
        """Before each row: how far cases have failed together, as far as that is clear."""
        excess, variance, _ = self._each_run
        apart = self.total(self.panel.each_run.excess**2, slice(1, None), 2)
        ordinary = excess**2 < most_sds**2 * (variance + _LEAST_COUNT_VARIANCE)
        together = (excess**2 - apart) * ordinary
        total, error = running(together), np.sqrt(running(together**2))
        clear = np.clip(ratio(total, error) - 1.5, 0, 1)
        dispersion: Floats = 1 + total * clear / (running(apart * ordinary) + 1)
        return dispersion

    @cached_property
    def _clustering(self) -> Floats:
        own = self._failing_together()
        return np.maximum(own, self._suite._clustering) if self._suite else own

    @cached_property
    def surprise(self) -> Floats:
        """How far each run stands from the runs before it, in signed standard deviations."""
        panel, (excess, variance, _) = self.panel, self._each_run
        rows = np.arange(len(panel))
        if panel.binary:
            jump = self._jump(panel.each_run, rows + 1, np.sign(excess)[:, None])
            share = 1 / (rows + 1.0 + panel.archived_runs)
            size = np.sign(excess) * np.sqrt(2 * tail_exponent(abs(excess), variance, jump, share))
            # Without the wildest runs, or one lone run would hide the next.
            least = np.sqrt((self._suite or self)._failing_together(most_sds=4)[:-1])
        else:
            size, least = self.residuals, np.sqrt(self._least_variance)
        # The mean absolute value, which an earlier outlier hardly moves, as a standard deviation.
        usual = 1.25 * running(np.abs(size))[:-1] / np.maximum(rows - 1, 1)
        return ratio(size, np.maximum(usual, least))

    def roughly(
        self, contrast: Contrast, variance: Floats, known: Ints | slice, starts: Ints
    ) -> Floats:
        """A z-score that ignores memory and skew. It is cheap, and errs high."""
        spread = self.total(variance, known, 2)
        if not self.panel.binary:
            spread = spread * self._power[0][starts]
        return ratio(self.total(contrast.excess, known), np.sqrt(spread))

    def _jump(self, contrast: Contrast, stops: Ints, side: Floats | float = 1.0) -> Floats:
        """The size of the events that make up the excess's long tail: third cumulant by second."""
        totals = self.panel.totals
        variance = contrast.information * self.panel.case_variance[stops]
        in_minority = np.where(2 * contrast.exposure <= totals.count[stops], side, -side)
        skew = np.maximum((1 - 2 * totals.mean[stops]) * in_minority, 0)
        return ratio(self.total(variance * skew, stops, 3), self.total(variance, stops, 2))

    def _belief(self, rows: Ints, stops: Ints, later: tuple[Ints, Ints] | None = None) -> Belief:
        spell_rows = np.maximum(_USUAL_SPELL_S / self.panel.gap_s[stops - 1], 2)
        if not self.panel.binary:
            return self._noise.belief(
                rows, log_prior(spell_rows, np.full(len(rows), 100), _CHANCE_OF_NO_SPELLS), later
            )
        variance = running(self._each_run[1])[rows] / rows + _LEAST_COUNT_VARIANCE
        prior = log_prior(spell_rows, _USUAL_LOG_ODDS_VARIANCE * variance, _CHANCE_OF_NO_SPELLS)
        return self._noise.belief(rows, prior)

    def measure(self, shape: Shape, starts: Ints, stops: Ints) -> Measure:
        panel = self.panel
        contrast = panel.totals.contrast(shape, starts, stops)
        # The test of 0/1 values conditions on totals that include the window. Others must not.
        known = stops if panel.binary else starts
        excess = self.total(contrast.excess, known)
        information = self.total(contrast.information, known)
        height, length = STEP_EQUIVALENT[shape]
        # The first half of a ramp holds an eighth of its signal, so it can teach about noise.
        calm = starts + (stops - starts) // 2 * (shape == "ramp")
        sizes = running(self._each_run[2])
        growth = ratio((sizes[stops] - sizes[starts]) / (stops - starts), sizes[calm] / calm)
        growth = np.maximum(growth, 1) * self._caution(stops)
        window = (stops - starts) * length
        windows = _Windows(
            starts=starts,
            stops=stops,
            calm=calm,
            excess=excess,
            information=information,
            variance=self.total(contrast.information * panel.case_variance[known], known, 2),
            growth=growth,
            share=window / (stops + panel.archived_runs),
            inflation=inflation(window, starts + float(panel.archived_runs), growth),
        )
        before = ratio(
            self.total(contrast.information * panel.totals.mean[starts], known), information
        )
        if not panel.binary:
            return self._measure_graded(windows, shape, before)
        jump = self._jump(contrast, stops) * panel.lumpiness[stops - 1]
        if shape == "ramp":
            # Failures that all sit at the top of the ramp are fewer, and larger, than its average.
            flat = self.total(panel.totals.contrast("step", starts, stops).excess, stops)
            jump = jump * np.clip(ratio(excess, flat), height, 1)
        return self._measure_binary(windows, contrast, jump, before)

    def _measure_graded(self, of: _Windows, shape: Shape, before: Floats) -> Measure:
        scale, outlier = (each[of.calm] for each in self._power)

        def exponent_of(excess: Floats, variance: Floats, information: Floats) -> Floats:
            jump = STEP_EQUIVALENT[shape][0] * outlier * np.sqrt(ratio(variance, information))
            return scale * tail_exponent(excess, variance * scale, jump, of.share)

        exponent, inflated = exponent_of(of.excess, of.variance, of.information), of.inflation
        # The noise of graded values is known only from the data, and a window is data too.
        later = (np.minimum(of.starts + 1, of.stops), of.stops) if shape == "step" else None
        belief = self._belief(of.calm, of.stops, later)
        if shape == "step":
            # Noise with a long memory can wander far, but it cannot jump there.
            firsts = np.maximum(of.starts - _RUNS_BEFORE_JUMP, 0)
            near = self.panel.totals.jump(firsts, of.starts, of.stops)
            spread = self.total(
                near.information * self.panel.case_variance[of.starts], of.starts, 2
            )
            sudden = exponent_of(
                self.total(near.excess, of.starts), spread, self.total(near.information, of.starts)
            )
            nearby = inflation((of.stops - of.starts) * 1.0, (of.starts - firsts) * 1.0, of.growth)
            as_good = nearby * (exponent / np.maximum(sudden, 1e-12 * exponent + 1e-300))[:, None]
            inflated = np.where(MEMORY >= _LONG_MEMORY, np.clip(as_good, 1e-6, inflated), inflated)
        return Measure(
            rise=ratio(of.excess, of.information),
            before=before,
            evidence=belief.evidence(exponent, inflated),
            exponent=exponent,
            inflation=belief.variance(of.inflation),
            variance=ratio(of.variance, of.information**2),
        )

    def _measure_binary(
        self, of: _Windows, contrast: Contrast, jump: Floats, before: Floats
    ) -> Measure:
        inflated = of.inflation
        if self._suite:
            spread = contrast.information * self.panel.case_variance[of.stops]
            overlap = ratio(self.total(spread, of.stops) ** 2, of.variance * spread.sum(axis=1))
            shared = self._suite._belief(of.calm, of.stops).variance(inflated) - 1
            inflated = np.maximum(inflated, 1 + (shared * overlap)[:, None])
        # A bad spell also makes failures noisier, so its tail is longer than its variance says.
        lean = np.clip(ratio(jump * of.excess, 3 * of.variance), 0, 1)[:, None]
        inflated = inflated * (1 + lean * (3 - 3 / inflated + 1 / inflated**2)) / (1 + lean)
        inflated = np.maximum(inflated, self._least_inflation(of.calm)[:, None])
        exponent = tail_exponent(of.excess, of.variance, jump, of.share)
        belief = self._belief(of.calm, of.stops)
        evidence = belief.evidence(exponent, inflated)
        # A window longer than the past before it holds most of what is known about the noise.
        is_long = of.stops - of.calm > np.maximum(of.calm, _LONG_WINDOW)
        long = np.flatnonzero(is_long & (of.variance > _MANY_EVENTS))
        hindsight = self._belief(of.stops[long], of.stops[long])
        evidence[long] = np.maximum(
            evidence[long], hindsight.log_bayes_factor(exponent[long], inflated[long])
        )
        # Rare failures grow noisier as they grow more frequent.
        risen = np.clip(of.excess / (of.information + 1), 0, 1)
        added = jump * of.information * risen * (1 - risen) * np.abs(1 - 2 * of.share)
        limit = burst_limit(of.excess, of.variance, self.panel.stickiness[of.starts])
        return Measure(
            rise=ratio(of.excess, of.information),
            before=before,
            evidence=np.minimum(evidence, limit),
            exponent=exponent,
            inflation=belief.variance(inflated),
            variance=ratio(of.variance + added, of.information**2),
        )

    def expected_inflation(self, rows: int, window: float, growth: float = 1) -> float:
        """How much noisier than independent results a window's mean is, by the first rows."""
        belief, inflated = self._outlook(rows, window, growth)
        return float(belief.variance(inflated)[0])

    def evidence_at_end(self, exponents: Floats, window: float, growth: float) -> Floats:
        """What each of several exponents would be worth in a window after the last row."""
        belief, inflated = self._outlook(len(self.panel), window, growth)
        return belief.evidence(exponents, inflated)

    def _outlook(self, rows: int, window: float, growth: float) -> tuple[Belief, Floats]:
        at, one = np.array([rows]), np.ones(1)
        inflated = inflation(
            window * one, (rows + self.panel.archived_runs) * one, growth * self._caution(at)
        )
        if self.panel.binary:
            inflated = np.maximum(inflated, self._least_inflation(at)[:, None])
        return self._belief(at, at), inflated

    def _caution(self, stops: Ints) -> Floats:
        gaps_s, factors = zip(*_CAUTION_BY_GAP_S.items(), strict=True)
        return np.asarray(np.interp(self.panel.gap_s[stops - 1], gaps_s, factors))

    def _least_inflation(self, rows: Ints) -> Floats:
        sticky = self.panel.stickiness[rows]
        least: Floats = self._clustering[rows] * (1 + sticky) / (1 - sticky)
        return least


def broad_groups(panel: Panel) -> list[Group]:
    """The suite, and the same cases weighted by how steady each has been."""
    suite = Group(panel, Scope("suite"))
    return (
        [suite] if panel.gauge.metric.is_amount else [suite, Group(panel, Scope("steady"), suite)]
    )


def tag_groups(suite: Group) -> list[Group]:
    panel = suite.panel
    tags = sorted({tag for case in panel.cases for tag in case.tags})
    return [Group(panel, Scope("tag", tag), suite) for tag in tags]
