"""Time and peak memory of `driftd import` on a large CSV: python -m benchmarks.importing [ROWS]"""

import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

CASES, MODELS = 100, 2
# With one metric every row is a result of its own, which is the most work for the store.
SHAPES = (("pass",), ("pass", "score", "latency_s", "output_tokens"))


def write_scores(path: Path, rows: int, metrics: tuple[str, ...]) -> None:
    chance, start = random.Random(0), datetime(2025, 1, 1, tzinfo=UTC)
    draw = {
        "pass": lambda: int(chance.random() < 0.9),
        "score": chance.random,
        "latency_s": lambda: round(chance.lognormvariate(0, 0.5), 6),
        "output_tokens": lambda: chance.randrange(20, 400),
    }
    with path.open("w") as file:
        file.write("time,suite,model,case,metric,value\n")
        for run in range(rows // (CASES * len(metrics))):
            at = (start + timedelta(hours=run // MODELS)).isoformat()
            file.writelines(
                f"{at},support,model-{run % MODELS},case-{case},{metric},{draw[metric]()}\n"
                for case in range(CASES)
                for metric in metrics
            )


def measure(folder: str, *arguments: str) -> str:
    began = time.monotonic()
    command = [sys.executable, "-m", "driftd", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"driftd {arguments[0]} failed")
    wall_s, cpu_s = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    return f"{wall_s:5.1f} s wall {cpu_s:5.1f} s CPU {usage.ru_maxrss / 1024:4.0f} MB"


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    for metrics in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            write_scores(Path(folder, "scores.csv"), rows, metrics)
            print(f"{rows:,} rows of {', '.join(metrics)}")
            print("  import      ", measure(folder, "import", "scores.csv"))
            print("  import again", measure(folder, "import", "scores.csv"))
            print("  export      ", measure(folder, "export", "out.csv"))


if __name__ == "__main__":
    main()
