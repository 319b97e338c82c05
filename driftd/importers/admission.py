"""Decide what a monitor keeps of a result from outside, and hold it to the limits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from math import isnan

from driftd.core import (
    ERRORS,
    LARGEST_VALUE,
    LATEST_TIME_ZONE,
    Arrival,
    Feed,
    as_attributes,
    metric_named,
    one_line,
    storable,
)
from driftd.files import column_name

MOST_METRICS, MOST_TAG_SETS, MOST_ATTRIBUTE_VALUES = 50, 100, 1000
_LONGEST_NAME, _LONGEST_VALUE, _LONGEST_TEXT, _MOST_TAGS = 60, 100, 8000, 8
_OLDEST_S = 1e9
_OTHER = "(other)"


class Admission:
    """For one monitor. It remembers the names that it has let in."""

    def __init__(self, feed: Feed, redact: Callable[[str], str] = str) -> None:
        self.feed, self._redact = feed, redact
        self.metrics: set[str] = set()
        self._tags: dict[tuple[str, ...], tuple[str, ...]] = {(): ()}
        # By attribute: each value as it came, and as it is kept.
        self._values = defaultdict[str, dict[str, str]](dict)
        # What was left out of results that were kept, and how often.
        self.notes = Counter[str]()

    def forget_values(self) -> None:
        """Versions come and go, so the limit on values holds for one day at a time."""
        self._values.clear()

    def admit(self, arrival: Arrival, now_s: float) -> str | None:
        """Cut the arrival down to what is kept. Returns why it is refused, if it is."""
        if fault := arrival.fault or self._check_values(arrival):
            return fault
        if arrival.time_s > now_s + LATEST_TIME_ZONE.total_seconds():
            return "a time is in the future; correct the sender's clock"
        if arrival.time_s < _OLDEST_S:
            return "a time is before 2001; OTLP's times are in nanoseconds"
        self.metrics.update(arrival.metrics)
        given = arrival.attributes
        listed = as_attributes(
            {
                name: given.get(key, given.get(column_name(key)))
                for name, key in self.feed.attributes.items()
            }
        )
        arrival.attributes = {name: self._value(name, value) for name, value in listed.items()}
        arrival.served_model = arrival.served_model and self._value("model", arrival.served_model)
        arrival.error = arrival.error and self._value("error.type", arrival.error)
        arrival.tags = self._tag_set(arrival.tags)
        arrival.case = arrival.case and self._name(arrival.case, 200)
        if arrival.trace_id and not arrival.trace_id.replace("-", "").isalnum():
            arrival.trace_id = None
        arrival.trace_id = arrival.trace_id and arrival.trace_id[:64]
        arrival.prompt, arrival.reply = (
            storable(self._redact(text))[:_LONGEST_TEXT] if text and self.feed.keeps_text else None
            for text in (arrival.prompt, arrival.reply)
        )
        return None

    def admit_as_unknown(self, refused: Arrival, now_s: float) -> bool:
        """Whether a refused score is kept as an unknown result, which it is for a known metric.

        Otherwise a metric whose bad scores cannot be read would look better than ever.
        """
        names = refused.metrics.keys()
        if names.isdisjoint({*self.metrics, "pass", self.feed.pass_metric}):
            return False
        refused.error = f"a score of {min(names)} cannot be read"
        refused.fault, refused.metrics = None, {}
        return self.admit(refused, now_s) is None

    def _check_values(self, arrival: Arrival) -> str | None:
        given, metrics = arrival.metrics, dict[str, float]()
        for name, value in given.items():
            if isnan(value) or (name == ERRORS.name and value == 1):
                arrival.error = arrival.error or "a score has no value"
            elif fault := self._fault_of(name, value):
                return fault + " (it is the `pass_metric`)" * (name == self.feed.pass_metric)
            elif name != ERRORS.name:
                metrics[name] = value
        arrival.metrics = {} if arrival.error else metrics
        return None

    def _fault_of(self, name: str, value: float) -> str | None:
        metric = metric_named("pass" if name == self.feed.pass_metric else name)
        if name not in self.metrics:
            if name != self._name(name, _LONGEST_NAME):
                return f"a metric's name is plain text of at most {_LONGEST_NAME} characters"
            if len(self.metrics) >= MOST_METRICS and not metric.is_built_in:
                return f"a monitor has at most {MOST_METRICS} metrics; put no ids in their names"
        if metric.unit == "share" and not (value == 0 if metric is ERRORS else 0 <= value <= 1):
            return f"a value of {name} is not {'0 or 1' if metric is ERRORS else 'from 0 to 1'}"
        if not (0 if metric.is_amount else -LARGEST_VALUE) <= value <= LARGEST_VALUE:
            return f"a value of {name} is {'negative or ' * metric.is_amount}too large"
        return None

    def _value(self, name: str, value: str) -> str:
        known, start = self._values[name], value[: 4 * _LONGEST_VALUE]
        if start not in known:
            if len(known) >= MOST_ATTRIBUTE_VALUES:
                limit = f"over {MOST_ATTRIBUTE_VALUES:,} values in a day"
                self.notes[f'{name} has {limit}, so further ones are stored as "{_OTHER}"'] += 1
                return _OTHER
            known[start] = self._name(value, _LONGEST_VALUE)
        return known[start]

    def _tag_set(self, tags: Iterable[str]) -> tuple[str, ...]:
        given = tuple(sorted({each[: 4 * _LONGEST_NAME] for each in tags})[:_MOST_TAGS])
        if given not in self._tags:
            if len(self._tags) > MOST_TAG_SETS:
                self.notes[
                    f"there are over {MOST_TAG_SETS} sets of tags; new ones are dropped"
                ] += 1
                return ()
            self._tags[given] = tuple(self._name(each, _LONGEST_NAME) for each in given)
        return self._tags[given]

    def _name(self, text: str, longest: int) -> str:
        return one_line(storable(self._redact(text)), longest)
