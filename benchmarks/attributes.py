"""How often an attribute is blamed for an incident: rightly, and when it has nothing to do with it.

python -m benchmarks.attributes [-n 1000] [--seed 1]
"""

import argparse

import numpy as np

from driftd.core import METRICS, Onset, from_epoch
from driftd.detect import AttributedResults, explaining_attribute


def bystanders(rng, runs, cases):
    """Five attributes, each of a kind that is easily taken for a cause."""
    shape = runs, cases
    return {
        "region": rng.choice(3, shape, p=[0.6, 0.3, 0.1]),
        "pod": rng.integers(0, 12, shape),
        "topic": np.broadcast_to(rng.integers(0, 4, cases), shape),
        "build": np.broadcast_to((rng.random((runs, 1)) < rng.uniform(0, 0.2)).cumsum(0), shape),
        "rollout": rng.random(shape) < 0.3 * (np.arange(runs)[:, None] >= rng.integers(runs)),
    }


def blamed(seed, is_routed):
    """The attribute that is named. If `is_routed`, a quarter of requests go to a worse model."""
    rng = np.random.default_rng(seed)
    before, since, cases = rng.integers(10, 100), rng.integers(2, 12), rng.integers(10, 60)
    runs, is_since = before + since, (np.arange(before + since) >= before)[:, None]
    is_small = is_since & (rng.random((runs, cases)) < 0.25)
    # Without routing, some cases get much worse, or all of them a little.
    hit = rng.choice([0.1, 0.3, 1])
    loss = is_since * (rng.random(cases) < hit) * (0.25 if hit == 1 else 0.9)
    rates = np.where(rng.random(cases) < 0.3, rng.uniform(0.5, 1, cases), 0.99)
    passes = rng.random((runs, cases)) < rates * (1 - (0.85 * is_small if is_routed else loss))
    attributes = bystanders(rng, runs, cases) | ({"model": is_small} if is_routed else {})
    results = AttributedResults(
        np.repeat(np.arange(runs) * 3600.0, cases),
        np.tile(np.arange(cases), runs),
        passes.ravel() * 1.0,
        {name: each.ravel().astype(str) for name, each in attributes.items()},
    )
    onset = Onset(*(from_epoch(3600.0 * run) for run in (before, before - 1, before + 1)))
    cause = explaining_attribute(results, METRICS["pass"], onset, -1)
    return cause and cause.name


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-n", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    for is_routed in (False, True):
        names = [blamed([args.seed, n], is_routed) for n in range(args.n)]
        wrong, right = sum(n not in (None, "model") for n in names), names.count("model")
        story = "a quarter on a worse model" if is_routed else "no attribute is the cause"
        print(f"{story}: a bystander in {wrong / args.n:.1%}, the model in {right / args.n:.1%}")


if __name__ == "__main__":
    main()
