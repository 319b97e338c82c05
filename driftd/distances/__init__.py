"""How far new replies are from a case's reference replies: `wording` and `fingerprint`."""

from driftd.distances.first_tokens import first_word
from driftd.distances.references import CaseReference, metric_of, reference_keys, with_distances

__all__ = ["CaseReference", "first_word", "metric_of", "reference_keys", "with_distances"]
