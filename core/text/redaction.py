"""Keeps credentials out of summaries, facts and recall.

Providers' token shapes are detect-secrets' rules. They run on RE2, which tries all of them in one
linear pass; on Python's own engine several take quadratic time on hostile text.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

from turnfold.core.text.listings import Labelled, cells, items
from turnfold.schemas.history import Node, Passage, SummaryRequest

Said = TypeVar("Said", Node, Passage)
Patterns: TypeAlias = tuple[re.Pattern[str], ...]
"""A profile's own."""

REDACTED = "[redacted]"

# Left out: rules that go by entropy or match ordinary ids (Artifactory's "AP1234567890", public IP
# addresses), and those that the labelled rules below cover more widely.
_DETECTORS = (
    "aws.AWSKeyDetector",
    "azure_storage_key.AzureStorageKeyDetector",
    "discord.DiscordBotTokenDetector",
    "github_token.GitHubTokenDetector",
    "gitlab_token.GitLabTokenDetector",
    "jwt.JwtTokenDetector",
    "mailchimp.MailchimpDetector",
    "openai.OpenAIDetector",
    "pypi_token.PypiTokenDetector",
    "sendgrid.SendGridDetector",
    "slack.SlackDetector",
    "square_oauth.SquareOAuthDetector",
    "stripe.StripeDetector",
    "telegram_token.TelegramBotTokenDetector",
    "twilio.TwilioKeyDetector",
)
# A detector stops once it is sure, which can be well before the token ends.
_REST_OF_TOKEN = r"(?:[\w.-]*\w)?"

_VARIANT = r"(?:[_-]?(?:base|value|prod(?:uction)?|live|staging|dev|test|ci|\d))?"
_PASSWORD = (
    r"(?:pass(?:word|wd|phrase|code|wort)|contrase[ñn]a|mot de passe|senha|пароль"
    rf"|[_;-](?:pass|pwd)|\bpw\b|\bpin(?: code| number)?\b){_VARIANT}"
)
_KEY = (
    r"(?:(?:api|access|auth|account|client|private|secret|service|signing|encryption|master)"
    rf"[ _-]?key|secret|token|credentials?){_VARIANT}"
)
_LABEL = rf"(?:{_PASSWORD}|{_KEY})"
_ASSIGNED = r"""(?:\\?["'])?[\]*]{0,2}[ \t]*(?::=|=>|[:=])\**[ \t]*"""
_WHOSE = r"(?: (?:for|to|of|on|at)(?: [^\s]+){1,4}?| \([\w -]+\))?"
_STATED = rf"{_WHOSE}(?:(?: (?:is|was|to|now|still|ist|es|est))+(?::? |:\n+)|: |:\n+| - |'s )"
# The label may itself be a value, as in {"name": "DB_PASSWORD", "value": "…"}.
_SET = rf"""(?:{_WHOSE}(?:[\s"',\\]|\\n)+(?:value|text))?{_ASSIGNED}"""
# A quote that is followed by a comma or a bracket closes a string, and opens none.
_QUOTED = (
    r'''(?:\\"([^"\n,)][^"\n]*?)\\"|"([^"\n,)](?:[^"\\\n]|\\.)*)"'''
    r"""|['`“]([^'`“”\n,)][^'`“”\n]*)['`”])"""
)
_BARE = r"""((?:[!#-&(-\[\]-_a-~\p{Latin}\p{Cyrillic}])+)"""
_KEY_BLOCK = r"(?:[A-Z0-9]+ ){0,3}PRIVATE KEY(?: BLOCK)?"

# Where a rule has groups, the one that matched is the secret and the rest is its label.
_CERTAIN = (
    rf"(?s)(?:-+ ?)?BEGIN {_KEY_BLOCK}(?:.*?END {_KEY_BLOCK} ?-*|.*)",
    r"(?s)PuTTY-User-Key-File-\d(?:.*?Private-MAC: \w+|.*)",
    r"(?:\b|\\[nt])(sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|sk-[A-Za-z0-9]{20,})",
    r"github_pat_\w{22,}|AIza[\w-]{35}|(?:hf|npm|gsk|whsec|[rs]k_(?:test|live))_[A-Za-z0-9]{24,}",
    r"""://[^\s:/@"']*:([^\s/"']+)@""",
    rf"(?i)authorization{_ASSIGNED}\\?[\"']?(?:basic|bearer|token) ([\w.~+/=-]{{8,}})",
    r"(?i)\bbearer ([\w.~+/-]{20,}=*)",
    rf"(?i){_PASSWORD}(?:{_SET}|{_STATED}| ){_QUOTED}",
    rf"""[A-Z]_KEY{_ASSIGNED}\\?["']?([\w+/-]*[A-Za-z0-9]{{20}}[\w+/-]*=*)""",
    rf"(?i)passphrase{_ASSIGNED}(\w+(?: \w+){{3,}})",
    rf"(?i)\bidentified (?:with \w+ )?by {_QUOTED}",
    rf"""(?i)\bcookie{_ASSIGNED}\\?["']?([\w.-]+=[^\n"'\\]+)""",
    rf'"auth{_ASSIGNED}\\?"([A-Za-z0-9+/]{{16,}}=*)',
    r"""\bcurl(?: [^\n]*?)? (?:-u|--user) ?\\?["']?[^\s:"']+:([^\s"'\\]+)""",
    r"""\bmysql(?:dump|admin)?(?: [^\n]*?)? -p\\?["']?([^\s"'\\]+)""",
    r"(?i)<(?:password|secret|api_?key)>([^<\n]+)</",
    r"(?:密码|密碼|パスワード|비밀번호)[是为為は는:： ]+([!-~]{4,})",
)
# These labels also precede ordinary words and code, so the value has to look the part.
_PASSWORD_SET = rf"(?i){_PASSWORD}{_SET}{_BARE}"
_PASSWORD_SAID = rf"(?i){_PASSWORD}(?:{_STATED}| ){_BARE}( [a-z])?"
_KEY_GIVEN = rf"(?i){_LABEL}(?:{_SET}|{_STATED}| )(?:{_QUOTED}|{_BARE})"
_TABLE = rf"(?i)\|[^|\n]*{_LABEL}s?[ *`]*\|"
_ARRAY = rf"(?i)({_LABEL})s?{_ASSIGNED}\[([^\]]*)"
_ENDS_IN_A_LABEL = re.compile(rf"(?i)(?:({_PASSWORD})|{_KEY})s?$")

_CODE = re.compile(
    r"[A-Za-z_.]+[(\[].*|(?:self|os|args|config|settings)\.[\w.]+|\$\{?[A-Z_]+\}?"
    r"|[a-z_.]+\.(?:password|token|secret|\w*key)|[A-Z][a-z]+(?:Str|String|Bytes|Field)"
)
_NOT_A_PASSWORD = re.compile(
    r"(?i)str|string|bytes|none|null|true|false|pass\w*|wrong|right|(?:in)?correct|(?:in)?valid|"
    r"weak|strong|secure|safe|long|short|empty|blank|missing|optional|fine|ok|okay|good|bad|reset|"
    r"set|lost|stolen|forgotten|unknown|different|new|old|the|it|me|you|this|that|here|there|"
    r"below|above|now|again|[a-z]+(?:ed|ing)"
)


def redact(text: str, patterns: Iterable[re.Pattern[str]] = ()) -> str:
    """Replace credentials, and whatever `patterns` match, leaving the rest word for word."""
    data = text.encode("utf-8", "surrogatepass")
    if spans := sorted(_secrets(data)):
        kept, end = [], 0
        for start, stop in spans:
            if start >= end:
                kept.append(data[end:start])
            end = max(end, stop)
        text = REDACTED.encode().join([*kept, data[end:]]).decode("utf-8", "surrogatepass")
    for pattern in patterns:
        text = pattern.sub(lambda match: REDACTED if match[0] else "", text)
    return text


def redact_named(name: str, text: str, patterns: Iterable[re.Pattern[str]] = ()) -> str:
    """A text whose name may be all that shows it to be a secret."""
    label = f"{redact(name)}: "
    labelled = redact(label + text)
    return redact(labelled[len(label) :], patterns) if labelled.startswith(label) else REDACTED


def redact_request(request: SummaryRequest, patterns: Patterns = ()) -> SummaryRequest:
    """Nodes too, since a profile may have gained patterns after they were written."""
    nodes = tuple(_redacted(node, patterns) for node in request.nodes)
    passages = tuple(_redacted(passage, patterns) for passage in request.passages)
    return replace(request, nodes=nodes, passages=passages)


def _redacted(said: Said, patterns: Patterns) -> Said:
    text = redact(said.text, patterns)
    return said if text is said.text else replace(said, text=text)


def _secrets(data: bytes) -> Iterator[tuple[int, int]]:
    screen, rules = _rules()
    for index in screen.Match(data) or ():
        rule, compiled = rules[index]
        if rule == _TABLE:
            yield from _listed_secrets(data, cells(data))
            continue
        for match in compiled.finditer(data):
            if rule == _ARRAY:
                yield from _listed_secrets(data, items(data, match[1], *match.span(2)))
                continue
            groups = (match.span(n) for n in range(1, compiled.groups + 1))
            start, end = next((span for span in groups if span[0] >= 0), match.span())
            if rule in (_PASSWORD_SET, _PASSWORD_SAID, _KEY_GIVEN):
                value = data[start:end].rstrip(b".,;:)}")
                ends_clause = end == match.end() or len(value) < end - start
                if not _looks_secret(rule, value.decode("utf-8", "replace"), match[0], ends_clause):
                    continue
                end = start + len(value)
            yield start, end


def _listed_secrets(data: bytes, values: Iterable[Labelled]) -> Iterator[tuple[int, int]]:
    for label, start, end in values:
        value = data[start:end].decode("utf-8", "replace")
        named = _ENDS_IN_A_LABEL.search(label[-40:].decode("utf-8", "replace"))
        rule = named and (_PASSWORD_SAID if named[1] else _KEY_GIVEN)
        if (
            rule
            and " " not in value
            and value.strip(":-")
            and _looks_secret(rule, value, b"", False)
        ):
            yield start, end


def _looks_secret(rule: str, value: str, phrase: bytes, ends_clause: bool) -> bool:
    if len(value) < 4 or value.startswith(REDACTED) or _CODE.fullmatch(value):
        return False
    has_digit = re.search(r"\d", value) is not None
    if rule == _KEY_GIVEN:
        return len(value) >= 20 or (len(value) >= 8 and has_digit and not value.isdigit())
    if has_digit or re.search(r"[!@#$%^&*+]\w|[a-z][A-Z]", value):
        return True
    if phrase[:3].lower() == b"pin" or _NOT_A_PASSWORD.fullmatch(value.rstrip("!?")):
        return False
    return rule == _PASSWORD_SET or (
        ends_clause and re.search(rb" (is|was):? ", phrase) is not None
    )


@cache
def _rules() -> tuple[Any, list[tuple[str, Any]]]:
    """Built at first use: importing detect-secrets takes a few hundred milliseconds."""
    import re2

    rules = [
        *_detector_rules(),
        *_CERTAIN,
        _PASSWORD_SET,
        _PASSWORD_SAID,
        _KEY_GIVEN,
        _TABLE,
        _ARRAY,
    ]
    options = re2.Options()
    options.log_errors = False
    screen = re2.Set.SearchSet(options)
    for rule in rules:
        screen.Add(rule.encode())
    screen.Compile()
    return screen, [(rule, re2.compile(rule.encode(), options)) for rule in rules]


def _detector_rules() -> Iterator[str]:
    for detector in _DETECTORS:
        module, name = detector.split(".")
        for rule in getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist:
            # RE2 has no lookahead or long repeats, and the rest of the token goes in any case.
            source = re.sub(r"(?<=,)\d+\}\(\?!\\w\)$|\}\(\?!\\w\)$", "}", rule.pattern)
            # These rules' groups don't always mark the secret.
            source = re.sub(r"(?<!\\)\((?!\?)", "(?:", source)
            flags = "i" if rule.flags & re.IGNORECASE else ""
            yield f"(?{flags}:{source}){_REST_OF_TOKEN}"
