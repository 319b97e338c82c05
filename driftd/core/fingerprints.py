"""What a fingerprint monitor keeps of an answer, and how it asks its target."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from driftd.core.stored import stored_fields

# `token counts` means that the answers themselves tell nothing.
FingerprintKind = Literal["log-probabilities", "histograms", "token counts"]


@stored_fields("text logprobs input_tokens")
@dataclass(frozen=True)
class FirstToken:
    """How a model began its answer to one of driftd's own prompts."""

    text: str
    # The likeliest first tokens, if the endpoint gives them.
    logprobs: Mapping[str, float] = field(default_factory=dict)
    input_tokens: int | None = None


@stored_fields("kind params prompts repeats settings found_at replaces is_in_doubt")
@dataclass(frozen=True)
class FingerprintMethod:
    """What an endpoint was found to support."""

    kind: FingerprintKind
    # As JSON: the request fields that driftd sets.
    params: str
    # The ids of the prompts that are asked.
    prompts: tuple[str, ...]
    repeats: int
    # A hash of the target's settings. With other settings, the method is looked for again.
    settings: str
    found_at: datetime
    # The method that stopped working, if this one took its place although no setting had changed.
    replaces: FingerprintKind | None = None
    # The last run did not fit it, so the next one first tests what the endpoint supports.
    is_in_doubt: bool = False

    @property
    def calls(self) -> int:
        return len(self.prompts) * self.repeats

    @property
    def is_blind(self) -> bool:
        return self.kind == "token counts"

    @property
    def text(self) -> str:
        compared = {
            "log-probabilities": "the first token's log-probabilities",
            "histograms": "histograms of answers, as the endpoint gives no log-probabilities",
            "token counts": "little but input token counts",
        }
        return f"it compares {compared[self.kind]}, in {self.calls} calls a run"
