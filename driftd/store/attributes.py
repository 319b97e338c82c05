"""Read results with their attributes."""

import json
from datetime import datetime
from typing import TYPE_CHECKING

from driftd.core import with_built_in
from driftd.store.database import Database
from driftd.store.run_size import RUN_SIZE
from driftd.store.series import Series

if TYPE_CHECKING:
    from driftd.detect import AttributedResults

# On each side of the onset.
_MOST_RUNS, _MOST_RESULTS = 100, 10_000


def around_onset(db: Database, series: Series, metric: str, onset: datetime) -> "AttributedResults":
    import numpy as np

    from driftd.detect import AttributedResults

    rows = db.rows(
        f"""WITH near AS (
            SELECT key AS run, number, started_at, started_at >= $3 AS is_since,
                if(is_since, number, -number) AS distance, {RUN_SIZE} AS results
            FROM runs WHERE series = $1 WINDOW side AS (PARTITION BY is_since ORDER BY distance)
            QUALIFY row_number() OVER side <= {_MOST_RUNS}
                AND (sum(results) OVER side <= {_MOST_RESULTS} OR row_number() OVER side <= 8)
        )
        SELECT epoch(started_at), case_key, value, attributes, served_model, fingerprint
        FROM (FROM results WHERE series = $1) JOIN near USING (run)
        JOIN (FROM measurements WHERE series = $1 AND metric = $2) USING (run, case_key, repeat)
        ORDER BY started_at, case_key, repeat""",
        series.id,
        metric,
        onset,
    )
    parsed = {
        key: with_built_in(json.loads(key[0] or "{}"), *key[1:]) for key in {r[3:] for r in rows}
    }
    names = sorted({name for each in parsed.values() for name in each})
    return AttributedResults(
        np.array([row[0] for row in rows]),
        np.array([row[1] for row in rows], np.int64),
        np.array([row[2] for row in rows]),
        {name: [parsed[row[3:]].get(name, "") for row in rows] for name in names},
    )
