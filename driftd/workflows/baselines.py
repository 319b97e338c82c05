"""Read and write the baseline file, and find the runs and baselines that `diff` compares."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from driftd.compare import (
    Difference,
    SuiteCounts,
    baseline_entry_for,
    baseline_text,
    difference,
    read_baseline,
)
from driftd.core import DriftdError, InputError, Project, Run, RunSummary, one_line
from driftd.files import read_text, shown_path, write_atomically
from driftd.store import Store


def baseline_path(project: Project, given: Path | None) -> Path:
    return given or project.root / "driftd.baseline.json"


def load_baseline(path: Path) -> list[SuiteCounts]:
    if not path.exists():
        raise InputError(
            f"there is no baseline at {shown_path(path)}. Make one with `driftd seal`."
        )
    try:
        return read_baseline(read_text(path))
    except (ValueError, RecursionError) as error:
        fix = "Restore it from git, or delete it and run `driftd seal`."
        raise InputError(
            f"{shown_path(path)} cannot be read: {one_line(str(error))}. {fix}"
        ) from None


def seal(
    path: Path, earlier: Sequence[SuiteCounts], runs: Sequence[Run], is_filtered: bool
) -> list[SuiteCounts]:
    """Update the baseline with these runs. If cases were filtered, replace only those cases."""
    entries = {(each.suite, each.target): each for each in earlier}
    fresh = [SuiteCounts.of(run) for run in runs]
    for run, counts in zip(runs, fresh, strict=True):
        if blank := [name for name, counts in counts.cases.items() if not counts.evaluated]:
            why = next(
                s
                for r in run.results
                if r.case == blank[0]
                for s in (r.error, *(c.reason for c in r.scores if c.status == "unknown"))
                if s
            )
            raise DriftdError(
                f'nothing was sealed: {len(blank)} of the cases of "{run.suite}" could not be '
                f'evaluated, such as "{blank[0]}": {why}'
            )
        old = entries.get((run.suite, run.target)) if is_filtered else None
        entries[run.suite, run.target] = replace(
            counts, cases={**(old.cases if old else {}), **counts.cases}
        )
    write_atomically(path, baseline_text(list(entries.values())))
    return fresh


def diff_latest(project: Project, store: Store, path: Path) -> list[Difference]:
    """Compare each suite of the baseline with its latest run, or else the latest two runs."""
    differences = []
    with store.session():
        if path.exists():
            baseline = load_baseline(path)
            for sealed in baseline:
                is_alone = sum(each.suite == sealed.suite for each in baseline) == 1
                for latest in store.runs.newest(
                    1, sealed.suite, None if is_alone else sealed.target
                ):
                    differences.append(_compared(sealed, store.runs.load(latest.id)))
        else:
            pairs = [(m.name, t) for m, t in project.monitor_targets] or [
                (r.suite, r.target) for r in store.runs.newest(1)
            ]
            for pair in pairs:
                if len(runs := store.runs.newest(2, *pair)) == 2:
                    differences.append(
                        _compared(store.runs.load(runs[1].id), store.runs.load(runs[0].id))
                    )
    if not differences:
        raise InputError(
            "there is nothing to compare yet. Run `driftd seal` and then `driftd run`."
        )
    return differences


def diff_named(store: Store, path: Path, first: str, second: str) -> Difference:
    with store.session():
        newer = _find_run(store, second)
        later = store.runs.load(newer.id)
        if first != "baseline" and not first.endswith(".json"):
            return _compared(store.runs.load(_find_run(store, first, newer).id), later)
    path = path if first == "baseline" else Path(first)
    return _compared(sealed_for(load_baseline(path), path, later.suite, later.target), later)


def sealed_for(baseline: Sequence[SuiteCounts], path: Path, suite: str, target: str) -> SuiteCounts:
    if sealed := baseline_entry_for(baseline, suite, target):
        return sealed
    raise InputError(
        f'{shown_path(path)} has no baseline for "{suite}" on {target}. Run `driftd seal`.'
    )


def _compared(earlier: Run | SuiteCounts, later: Run) -> Difference:
    counts, run = (
        (SuiteCounts.of(earlier), earlier) if isinstance(earlier, Run) else (earlier, None)
    )
    return replace(difference(counts, SuiteCounts.of(later)), runs=(run, later))


def _find_run(store: Store, name: str, like: RunSummary | None = None) -> RunSummary:
    if name == "previous" and like:
        alike = store.runs.newest(2**31, like.suite, like.target)
        found = alike[alike.index(like) + 1 :][:1]
    else:
        found = store.runs.newest(1) if name == "latest" else store.runs.newest(2, id_prefix=name)
    if len(found) != 1:
        problem = "several runs begin with" if found else "there is no run"
        raise InputError(f'{problem} "{name}"; `driftd runs` lists their ids')
    return found[0]
