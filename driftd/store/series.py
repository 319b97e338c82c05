"""The state of each history: its schedule, and how far detectors have read it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from driftd.checks import Anchor
from driftd.core import FingerprintMethod, SeriesKey, decode_versioned, encode_versioned
from driftd.store.database import Database

if TYPE_CHECKING:
    from driftd.detect import DetectorState

_ANCHOR_FORMAT = _METHOD_FORMAT = 1


@dataclass(frozen=True)
class Series:
    """The history of one suite, or one monitor, on one target."""

    id: int
    suite: str
    target: str
    monitored: bool
    run_count: int = 0
    analysed_count: int = 0
    last_slot: datetime | None = None
    # When a suspicious run is to be confirmed by another.
    confirm_at: datetime | None = None
    # Copied from the detector state, so that `status` does not have to read that.
    reference_runs: int = 0
    is_improving: bool = False
    # Why its latest runs could not be analysed.
    analysis_error: str | None = None
    # When a window last became a run.
    gathered_at: datetime | None = None
    fingerprint_method: FingerprintMethod | None = None
    # The metric that is stored as `pass`, and whether earlier runs have yet to follow that.
    pass_metric: str | None = None
    is_relabelling: bool = False
    # The one that `import --pass-metric` named. It holds while the config names none.
    imported_pass_metric: str | None = None

    @property
    def pair(self) -> SeriesKey:
        return self.suite, self.target


def _series(row: tuple[Any, ...]) -> Series:
    series = Series(*row)
    if isinstance(stored := series.fingerprint_method, str):
        method = decode_versioned(FingerprintMethod, stored, _METHOD_FORMAT)
        return replace(series, fingerprint_method=method)
    return series


class SeriesTable:
    """Reads and writes series, with their detector states and judge anchors."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[Series]:
        return [*map(_series, self._db.rows("FROM series ORDER BY suite, target, id"))]

    def monitored(self) -> dict[SeriesKey, Series]:
        return {each.pair: each for each in self.all() if each.monitored}

    def get_or_create(self, suite: str, target: str, monitored: bool) -> Series:
        """Find the series, or create it if it does not exist."""
        sql = "FROM series WHERE suite = ? AND target = ? AND monitored = ?"
        if found := self._db.rows(sql, suite, target, monitored):
            return _series(found[0])
        [(new_id,)] = self._db.rows("SELECT coalesce(max(id), 0) + 1 FROM series")
        series = Series(new_id, suite, target, monitored)
        self._db.insert("series", [vars(series)])
        return series

    def detector_state(self, series: Series) -> "DetectorState":
        """A state that cannot be read is returned as an empty one, which analysis then rebuilds."""
        # Imported here, so that commands that run no detector do not load numpy.
        from driftd.detect import DetectorState

        for (text,) in self._db.rows(
            "SELECT state FROM detector_states WHERE series = ?", series.id
        ):
            with suppress(ValueError):
                return DetectorState.from_json(text)
        return DetectorState()

    def set_analysis_error(self, series: Series, error: str | None) -> None:
        self._db.change("UPDATE series SET analysis_error = ? WHERE id = ?", error, series.id)

    def set_fingerprint_method(self, series: Series, method: FingerprintMethod | None) -> None:
        stored = method and encode_versioned(method, _METHOD_FORMAT)
        self._db.change("UPDATE series SET fingerprint_method = ? WHERE id = ?", stored, series.id)

    def set_pass_metric(self, series: Series, name: str | None, is_relabelling: bool) -> Series:
        sql = "UPDATE series SET pass_metric = ?, is_relabelling = ? WHERE id = ?"
        self._db.change(sql, name, is_relabelling, series.id)
        return self.get_or_create(*series.pair, series.monitored)

    def set_imported_pass_metric(self, series: Series, name: str) -> Series:
        self._db.change("UPDATE series SET imported_pass_metric = ? WHERE id = ?", name, series.id)
        return self.get_or_create(*series.pair, series.monitored)

    def save_detector_state(
        self, series: Series, detector_state: "DetectorState", confirm_at: datetime | None = None
    ) -> None:
        with self._db.transaction():
            self._db.change("DELETE FROM detector_states WHERE series = ?", series.id)
            self._db.change(
                "INSERT INTO detector_states VALUES (?, ?)", series.id, detector_state.to_json()
            )
            self._db.change(
                "UPDATE series SET analysed_count = ?, confirm_at = ?, reference_runs = ?,"
                " is_improving = ? WHERE id = ?",
                detector_state.next_run,
                confirm_at,
                detector_state.reference_runs,
                detector_state.is_improving,
                series.id,
            )

    def anchors(self, series: Series) -> list[Anchor]:
        rows = self._db.rows("SELECT body FROM anchors WHERE series = ? ORDER BY rowid", series.id)
        return [decode_versioned(Anchor, body, _ANCHOR_FORMAT) for (body,) in rows]

    def save_anchors(self, series: Series, anchors: Sequence[Anchor]) -> None:
        with self._db.transaction():
            self._db.change("DELETE FROM anchors WHERE series = ?", series.id)
            self._db.insert(
                "anchors",
                [
                    {"series": series.id, "body": encode_versioned(a, _ANCHOR_FORMAT)}
                    for a in anchors
                ],
            )

    def rename(self, series: Series, suite: str, target: str) -> None:
        sql = "UPDATE series SET suite = ?, target = ? WHERE id = ?"
        self._db.change(sql, suite, target, series.id)

    def retire(self, series: Series) -> None:
        """Keep the series' runs, but stop treating them as a monitor's."""
        self._db.change("UPDATE series SET monitored = false WHERE id = ?", series.id)
