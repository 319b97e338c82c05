from pathlib import Path

import numpy as np
import pytest

from driftd import DriftdError, cosine, jaccard, match_snapshot, normalize
from driftd.sdk import compare

REFUND = "we will refund your order in full today"


@pytest.fixture(autouse=True)
def _not_in_ci(_isolated, monkeypatch):
    for name in ("CI", "UPDATE_SNAPSHOTS"):
        monkeypatch.delenv(name, raising=False)


def letters(text):
    return np.array([text.count(letter) for letter in "abc"], np.float32)


def test_the_primitives_give_agentskit_s_answers():
    assert normalize("CAFÉ — Straße 👍") == "café straße"
    assert (jaccard("a a b", "b a"), jaccard("", "?!"), jaccard("", "x")) == (1, 1, 0)
    assert jaccard(REFUND, REFUND.replace("will", "will not")) == 8 / 9
    assert cosine([1, 2, 3], [4, 5, 6]) == pytest.approx(0.9746318461970762)
    assert (cosine([1, 0], [-1, 0]), cosine([0, 0], [1, 1]), cosine([1], [1, 2])) == (-1, 0, 0)


@pytest.mark.parametrize(
    ("options", "kept", "alike", "unlike"),
    [
        ({}, "Hi\r\n", "Hi\r\n", "Hi"),
        ({"mode": "normalized"}, "Hello,  World!", "hello world", "hello there"),
        ({"mode": "jaccard", "threshold": 0.5}, "我们今天全额退款", "我们明天全额退款", "天气很好"),
        ({"mode": "embedding", "threshold": 1, "embed": letters}, "ab", "bbaa", "abc"),
    ],
)
def test_a_snapshot_is_written_once_and_then_compared(options, kept, alike, unlike):
    assert match_snapshot(kept, "new/a.txt", **options).reason == "snapshot written"

    assert match_snapshot(alike, "new/a.txt", **options)
    assert not match_snapshot(unlike, "new/a.txt", **options)
    assert Path("new/a.txt").read_bytes() == kept.encode()


def test_a_snapshot_is_updated_by_the_variable_or_the_argument(monkeypatch):
    match_snapshot("one", "a.txt")
    assert match_snapshot("two", "a.txt", update=True)
    monkeypatch.setenv("UPDATE_SNAPSHOTS", "1")
    assert match_snapshot("three", "a.txt")

    assert match_snapshot("four", "a.txt", update=False).diff.endswith("-three\n+four")


def test_a_checkout_on_windows_still_matches():
    Path("a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo")

    assert match_snapshot("one\ntwo", "a.txt")


@pytest.mark.parametrize(
    "spoil", [Path.mkdir, lambda p: p.write_bytes(b"\xff\xfe"), lambda p: p.symlink_to("gone")]
)
def test_an_unreadable_snapshot_is_an_error(spoil):
    spoil(Path("a.txt"))

    with pytest.raises(DriftdError, match=r"a\.txt"):
        match_snapshot("text", "a.txt")


def test_a_missing_snapshot_is_an_error_in_ci(monkeypatch):
    monkeypatch.setenv("CI", "true")

    with pytest.raises(DriftdError, match="UPDATE_SNAPSHOTS=1"):
        match_snapshot("text", "a.txt")
    assert not Path("a.txt").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "fuzzy"},
        {"mode": "jaccard"},
        {"threshold": 0.5},
        {"mode": "jaccard", "threshold": 80},
        {"mode": "embedding", "threshold": 0.5},
        {"mode": "embedding", "threshold": 0.5, "embed": lambda text: [1.0] * len(text)},
        {"mode": "embedding", "threshold": 0.5, "embed": lambda _: [float("nan")]},
    ],
)
def test_a_comparison_that_would_mean_nothing_is_refused(options):
    with pytest.raises(ValueError, match=r"mode|threshold|embed"):
        compare("a", "bb", **options)
