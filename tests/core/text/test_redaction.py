import re

import pytest

from turnfold.core.text.redaction import REDACTED, redact, redact_named

# Put together here so that secret scanners don't take this file for a leak.
TOKENS = [
    "AKIA" + "IOSFODNN7EXAMPLE",
    "ghp_" + "a1B2" * 9,
    "github_pat_" + "a1B2_" * 12,
    "glpat-" + "a1B2" * 5,
    "sk-proj-" + "a1B2-" * 12 + "z",
    "sk-ant-api03-" + "a1B2_" * 12,
    "sk_live_" + "a1B2" * 12,
    "xoxb-" + "1234-5678-a1B2c3",
    "AIza" + "a1B2c" * 7,
    "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
]
KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow\nAAAA\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize("secret", [*TOKENS, KEY, KEY.replace("\n", "\\n")])
def test_a_credential_goes_whole_and_the_rest_stays(secret):
    assert redact(f"Für 注文 7731 use {secret}. Thanks") == f"Für 注文 7731 use {REDACTED}. Thanks"


def test_a_key_block_with_no_end_takes_the_rest():
    assert redact(f"Here: {KEY[:42]}") == f"Here: {REDACTED}"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("My password is {}.", "hunter2"),
        ("my password is {}", "swordfish"),
        ("The password for the staging db is {}, I think", "Tr0ub4dor&3"),
        ("I changed my password to {} today", "n3w-pass"),
        ('the passphrase is "{}"', "correct horse battery"),
        ("| Setting | Value |\n|---|---|\n| **Password** | `{}` |\n| Port | 5432 |", "hunter2"),
        (
            "| User | API key | Id |\r\n|:-|----------------------|-|\r\n|ana|{}|A1234567|",
            "f00dfeed1234",
        ),
        ('{{"out": "| User | Password |\\n|-|-|\\n| ana2 | {} |"}}', "n3w-pass"),
        ('{{"api_keys": [\n  "none",\n  "{}"\n], "id": "A1234567"}}', "f00dfeed1234"),
        ("passwords = ['{}']", "hunter2"),
        ("DB_PASSWORD={}\nPORT=5432", "letmein"),
        ('{{"password": "{}", "id": 7731}}', "a b"),
        ('{{\\"api_key\\": \\"{}\\"}}', "f00dfeed1234"),
        ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
        ("postgres://app:{}@db:5432/shop", "p@ss!word"),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("mysql --password {} shop", "s3cret"),
        ("mysql -u root -p{} shop", "s3cret"),
        ("curl -s -u admin:{} https://shop.example", "letmein"),
        ("Server=db;Uid=app;Pwd={}", "s3cret"),
        ("DB_PASSWORD_STAGING={}", "letmein"),
        ("MAPS_KEY={}", "f00dfeed1234" * 2),
        ('{{"name": "DB_PASSWORD", "value": "{}"}}', "letmein"),
        ("- name: DB_PASSWORD\n  value: {}", "letmein"),
        ('remember({{"name":"API key for staging","text":"{}"}})', "f00dfeed1234"),
        ("password for staging: {}", "s3cret"),
        ("API key (prod): {}", "f00dfeed1234"),
        ("My API key is:\n{}", "f00dfeed1234"),
        ("passphrase: {}", "correct horse battery staple"),
        ("Cookie: {}\nAccept: */*", "session=f00dfeed; theme=dark"),
        ('{{"auth": "{}"}}', "dXNlcjpwYXNzd29yZA=="),
        ("ALTER USER app IDENTIFIED BY '{}';", "letmein"),
        ("My PIN is {}.", "4821"),
        ("我的密码是{}。", "abc12345"),
    ],
)
def test_a_labelled_secret_goes_and_its_label_stays(template, secret):
    clean = redact(template.format(secret))
    assert clean == template.format(REDACTED)
    assert redact(clean) == clean


@pytest.mark.parametrize(
    "text",
    [
        "Order AP1234567890, gift_card_7480005, at 8.8.8.8",
        "commit 59a200c6d575d595120f1cb70fea53cef0632f6b, 123e4567-e89b-12d3-a456-426614174000",
        "I forgot my password. The password is wrong. Send a password reset link.",
        "max_tokens=4096, token = next(stream), password: str, password=self.password",
        'print("password:", user.name, "ok")',
        "The secret is patience. Pin it to the board. A task-oriented risk-assessment-framework.",
        "ISSUE_KEY=SHOP-1234 PASSWORD_MIN_LENGTH=1024, docker run -u 1000:1000, mysql -u app -p",
        "To reset the password for Bob: click the link.",
        "| Model | Tokens |\n|---|---|\n| gpt-4o | 128000 |\n\n| Id | Note |\n| a | B1234567 |",
        '| Password | Needs 2 digits |\n{"tokens": ["the", "cat"]}, echo $password | md5sum',
        "broken \ud800 text",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert redact(text) == text


def test_a_name_can_show_its_text_to_be_a_secret():
    assert redact_named("wifi password", "s3cret, since May") == f"{REDACTED}, since May"
    assert redact_named("order id", "f00dfeed1234") == "f00dfeed1234"


def test_a_profiles_patterns_are_redacted_too():
    patterns = (re.compile(r"\d{3}-\d\d-\d{4}"), re.compile("z*"))
    assert redact("SSN 078-05-1120.", patterns) == f"SSN {REDACTED}."


@pytest.mark.parametrize(
    "filler",
    [
        "sk-",
        "eyJ",
        "://a:",
        "password ",
        "password: “a ",
        "xoxb-1",
        "curl ",
        " ",
        "|token|",
        "tokens=['",
    ],
)
def test_a_secret_is_found_after_a_megabyte_of_near_misses(filler):
    assert TOKENS[0] not in redact(f"{filler * (1_000_000 // len(filler))}\n{TOKENS[0]}")
