"""The demo's simulated help desk: its cases, and a model that can slowly get worse at them."""

import random
import re
from datetime import datetime

from driftd.core import Case, CheckSpec, Clock, Reply, Request, Suite, Usage, text_of

# For each tag, its topics. A topic has a name, a question and a good reply. The fact that the reply
# must contain is in square brackets.
_TOPICS = {
    "billing": (
        ("refund-time", "how long a refund takes", "It reaches your card in [5 working days]."),
        ("invoice", "where my invoice is", "Every invoice is on the [Orders page] of our site."),
        ("instalments", "if I can pay monthly", "You can pay in [three parts] at no extra cost."),
        (
            "voucher",
            "how long a voucher lasts",
            "A voucher is valid for [two years] from its sale.",
        ),
    ),
    "delivery": (
        ("shipping-cost", "what delivery costs", "Delivery is [free over $50], and $4 otherwise."),
        ("tracking", "how to track a parcel", "Follow the [tracking link] in your dispatch email."),
        ("abroad", "if you ship abroad", "Yes, we ship to [31 countries] at one flat rate."),
        ("missed", "what happens if I am out", "The courier leaves it at a [pickup point]."),
    ),
    "product": (
        (
            "descale",
            "how to descale the kettle",
            "Boil it with [citric acid], then rinse it twice.",
        ),
        ("warranty", "how long the warranty is", "Every kettle is covered for [three years]."),
        ("capacity", "how much the kettle holds", "It holds [1.7 litres], or about seven cups."),
        ("filter", "how to replace the filter", "The filter [slides out] from behind the spout."),
    ),
}
_PHRASINGS = {
    "plain": "Tell me {}.",
    "polite": "Could you please tell me {}?",
    "cross": "I STILL don't know {}!",
}
_VAGUE = (
    "That depends on your order; see our website.",
    "Sorry for the trouble. Our team can tell you.",
    "Great question! The help pages cover that one.",
)
_ANSWERS = {
    phrasing.format(question): (tag, style, re.sub(r"[][]", "", reply))
    for tag, topics in _TOPICS.items()
    for _, question, reply in topics
    for style, phrasing in _PHRASINGS.items()
}
# How often a healthy model misses the fact, and how much more often a wholly decayed one does.
_MISS_RATES = {"plain": 0.002, "polite": 0.02, "cross": 0.15}
_DECAY = {"billing": 0.42, "delivery": 0.06, "product": 0.02}


def help_desk_suite(name: str) -> Suite:
    cases = (
        Case(
            id=f"{topic}-{style}",
            messages=({"role": "user", "content": phrasing.format(question)},),
            checks=(CheckSpec("contains", re.findall(r"\[(.*)\]", reply)),),
            tags=(tag,),
            version="1",
        )
        for tag, topics in _TOPICS.items()
        for topic, question, reply in topics
        for style, phrasing in _PHRASINGS.items()
    )
    return Suite(name, tuple(cases))


class SimulatedModel:
    """Answers the help desk's questions, and gets steadily worse over the `decay` period."""

    def __init__(
        self, name: str, clock: Clock, start: datetime, decay: tuple[datetime, datetime] | None
    ) -> None:
        self._name, self._clock, self._start, self._decay = name, clock, start, decay

    def complete(self, request: Request) -> Reply:
        question, now, decayed = text_of(request.messages[-1]["content"]), self._clock(), 0.0
        if self._decay:
            decayed = max((now - self._decay[0]) / (self._decay[1] - self._decay[0]), 0)
        # The seed comes from the call itself, because threads could change the order of calls.
        rng = random.Random(f"{self._name} {now - self._start} {question}")
        tag, style, text = _ANSWERS[question]
        if rng.random() < _MISS_RATES[style] + _DECAY[tag] * decayed:
            text = rng.choice(_VAGUE)
        return Reply(
            text,
            usage=Usage(40 + len(question) // 4, len(text) // 4),
            served_model="simulated-1",
            fingerprint="fp_b" if decayed else "fp_a",
            latency_s=rng.lognormvariate(-0.2, 0.25),
        )
