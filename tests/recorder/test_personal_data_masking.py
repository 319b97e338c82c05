import json

import pytest

from driftd.recorder.personal_data_masking import mask_json, mask_text

SECRETS = {
    "[email]": ["jo.o'neil+shop@mail.example.co.uk", "zoë@example.de", "jo%40example.com"],
    "[phone]": [
        *("+1 (415) 555-0134", "(415) 555-0134", "415.555.0134", "4155550134", "555-0134"),
        *("020 7946 0958", "+442079460958", "06 39 98 12 34", "030/23125 123", "138 0013 8000"),
    ],
    "[card]": [
        "4111111111111111",
        "4111 1111 1111 1111",
        "4111-1111-1111-1112",
        "3782 822463 10005",
    ],
    "[key]": [
        *("sk-proj-" + "a1_B" * 8, "ghp_" + "x" * 30, "AKIA" + "A" * 16, "aB3" * 12),
        "eyJ" + ".".join(["abcdefghij"] * 3),
        "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----",
    ],
}


@pytest.mark.parametrize("around", ["It is {}, thanks.", "{}", "请联系{}谢谢"])
@pytest.mark.parametrize(("label", "text"), [(k, v) for k, each in SECRETS.items() for v in each])
def test_personal_data_is_masked_and_its_sentence_is_kept(label, text, around):
    assert mask_text(around.format(text)) == around.format(label)


@pytest.mark.parametrize(
    "text", ["password: hunter22", "API_KEY='hunter22'", "Bearer hunter22", "db://me:hunter22@db"]
)
def test_a_secret_is_known_by_the_words_before_it(text):
    assert mask_text(text) == text.replace("hunter22", "[key]")


@pytest.mark.parametrize(
    "text",
    [
        "Order K-204 of 2026-03-04 09:30, or 04.03.2026 10:15, costs $1,250.00.",
        "Open 09:00-17:00 in 2019-2026; pi is 3.14159265358979 and 12 * 34 = 408.",
        "Parcel 1234567890123456, version 1.20.3, commit 4938eb720aed5210dd2153644fa35cf38b9c6d26",
        "My password is wrong, says the task-management-application @ home.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask_text(text) == text


def test_tool_arguments_are_masked_through_their_escapes_and_stay_json():
    given = '{"to": ["jo\\u0040example.com"], "n": 4111111111111111, "password": "a", "qty": 2}'

    masked = json.loads(mask_json({"arguments": given}, mask_text)["arguments"])

    assert masked == {"to": ["[email]"], "n": "[card]", "password": "[key]", "qty": 2}


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Authorization: Basic am86aHVudGVyMg==", "am86aHVudGVyMg"),
        ('{"Authorization": "Token abcdefghij"}', "abcdefghij"),
        ("curl -H 'Cookie: sid=plainwords; a=b'", "plainwords"),
        ("It is 0123456789abcdef0123456789abcdef.", "89abcdef"),
        ("https://hooks.slack.com/services/T0A/B0B/hushword", "hushword"),
        ("https://discord.com/api/webhooks/1234/hush-word", "hush-word"),
        ("https://files.example.com/a.pdf?sv=1&sig=hushword%3D", "hushword"),
        ("Pay DE89 3704 0044 0532 0130 00 by Friday", "0532"),
        ("Pay GB82WEST12345698765432 by Friday", "WEST"),
        ("Pay nl91abna0417164300 by Friday", "abna"),
    ],
)
def test_credentials_and_bank_details_are_masked(text, secret):
    masked = mask_text(text)

    assert secret not in masked
    assert masked.endswith("by Friday") == text.endswith("by Friday")


def test_words_that_only_look_like_credentials_stay():
    text = "The Basic plan, Basic Information, and flight BA12 leaves from gate four"

    assert mask_text(text) == text
