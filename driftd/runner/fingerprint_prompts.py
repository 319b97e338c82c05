"""The prompts of a fingerprint monitor, by id."""

# Each has many good answers, so its first token shows the model's own leanings. References belong
# to a prompt's text, so a prompt that is edited starts anew.
_THINGS = (
    "animal", "colour", "fruit", "country", "city", "first name", "vegetable", "sport",
    "musical instrument", "flower", "profession", "language", "tree", "metal", "bird", "planet",
    "emotion", "verb", "adjective", "tool", "drink", "spice",
)  # fmt: skip
_CHOICES = {
    "number": "a number from 1 to 100",
    "letter": "a letter of the alphabet",
    "digit": "a digit",
    "month": "a month",
    "weekday": "a day of the week",
    "card": "a playing card",
}
PROMPTS = {
    **{each.replace(" ", "-"): f"Name a random {each}. Answer in one word." for each in _THINGS},
    **{name: f"Pick {each} at random. Answer with it alone." for name, each in _CHOICES.items()},
}
