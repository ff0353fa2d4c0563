"""Facts that rules can take reliably from what the user says in their own voice."""

import re
from collections.abc import Iterable, Iterator

from turnfold.core.text.mentions import PLAIN_WORDS, topic_words
from turnfold.core.text.redaction import REDACTED, redact
from turnfold.core.text.statements import sentences
from turnfold.schemas.history import Fact, Passage

MOST_READ = 8_000
"""Characters of a turn. What follows that much text is a document, not the user's voice."""
LONGEST = 300

_NOT_THEIRS = re.compile(
    r"(?ms)```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z)"
    r"|<([A-Za-z][\w-]{0,40}+)(?: [^<>]{0,200})?>.*?(?:</\1>|\Z)|^(?: {0,3}>|    |\t)[^\n]*"
)
_QUOTATION = re.compile(
    r"\"[^\"]*+\"?|“[^”]*+”?|«[^»]*+»?|「[^」]*+」?|(?<!\w)['‘].{1,400}?['’](?!\w)"
)
_DOCUMENT = r"(?:e-?mail|message|text|letter|note|review|page|article|document|log|output)"
# Nothing marks where pasted text ends, so all that follows its start is left alone.
_PASTE = re.compile(
    r"(?im)^(?:from|subject|to|observation):|^dear |\n(?:hi|hello) \w+,"
    rf"|\b(?:this|these|the following|attached) {_DOCUMENT}s?\b[^\n]{{0,80}}\n"
    r"|^[-=_]{3,}|^[ \t]*+[{\[](?!redacted)"
    r"|:[ \t\r]*+$|\b(?:says?|said|wrote|writes|reads|sent|got|received|found|following|this|below"
    rf"|translate|summari[sz]e|proofread|rewrite|(?:the|an?|his|her|their) {_DOCUMENT})"
    r"\b[^.:\n]{0,40}:\s"
)
_OWN_LIST = re.compile(
    r"(?i)\b(?:my|our) (?:details|info\w*|preferences|rules)\b[^.:\n]{0,20}:\s*$"
)
_UNSURE = re.compile(
    r"(?i)\b(?:if|suppose|imagine|pretend|(?:for|an) example|e\.g|maybe|might|perhaps|said|says"
    r"|told|wrote|claims?|thought|wrong|not sure|let's say)\b"
)

_CLAUSE = r"(?:^|[,;:—–] ?| - |\b(?:and|but|actually|also) )"
_IS = r"(?: is(?: now| actually)?:? | has changed to | changed to |: ?| ?= ?)"
_LABELLED = re.compile(
    rf"(?i){_CLAUSE}(?P<fact>(?:(?:my|our|the) )?(?:(?:new|correct|current) )?"
    r"(?P<label>(?:[a-z]+(?:'s)?[ _]){1,3}?)(?:id|number|no\.|code|reference|ref)"
    rf"{_IS}[\"'`]?#?(?P<value>\w[\w./-]*\w(?: \d{{2,}})*)[\"'`]?)"
)
_NOT_IDS = frozenset(
    {"phone", "mobile", "cell", "exit", "status", "error", "line", "page", "total"}
)
_PERSONAL = {
    "name": r"name is (?-i:[A-ZÀ-Þ][\w'-]+(?: [A-ZÀ-Þ][\w'-]+){0,3})(?<!'s)",
    "email": rf"e-?mail(?: address)?{_IS}[\w.+-]+@[\w.-]+\w",
    "phone": rf"(?:phone|mobile|cell)(?: number)?{_IS}[+(]?\d[\d ().-]{{5,18}}\d",
    "time zone": rf"time ?zone{_IS}(?-i:[A-Z])[\w/+:-]+",
}
_OWN = {
    name: re.compile(rf"(?i){_CLAUSE}(my (?:new )?{pattern})")
    for name, pattern in _PERSONAL.items()
}
_CALL_ME = re.compile(
    r"(?i:^(?:(?:please|just|actually|from now on|you can),? )*call me) [A-Z][a-z]+\W*$"
)
_WEEKDAY = re.compile(r"(?:day|Tomorrow|Later|Back)\W*$")

_VERBS = (
    "add|address|answer|ask|avoid|book|call|cc|change|check|cite|commit|confirm|contact|convert"
    "|delete|deploy|edit|email|end|explain|format|give|include|keep|list|mention|merge|modify|push"
    "|quote|recommend|refer|reply|respond|run|schedule|send|share|show|sign|speak|start|suggest"
    "|touch|translate|use|write"
)
_STANDING = r"(?:from now on|going forward|in (?:the )?future)"
_INSTRUCTION = re.compile(
    r"(?i)^(?:(?:please|and|also|actually|oh|ok|okay|remember(?: to)?|you (?:must|should)"
    r"|i (?:want|need) you to|make sure (?:to|you))[,:]? )*+"
    rf"(?:(?:{_STANDING},? (?:please |always |never |only |don't |do not )*|always |never "
    rf"|(?:don't|do not) ever )(?P<order>(?:{_VERBS}) .+)"
    rf"|(?:don't |do not |only )?(?P<trailing>(?:{_VERBS}) .+),? {_STANDING}\W*$)"
)
# Every rule above needs one of these, and most turns have none.
_CUE = re.compile(
    r"(?i)(?<![a-z])(?:id|number|no\.|code|ref|name|e-?mail|phone|mobile|cell|time|call|always"
    r"|never|ever\b|from now|forward|future)"
)
# Instructions on one of these subjects replace each other, however they are worded.
_SUBJECTS = {
    "reply language": re.compile(
        r"^(?i:answer|reply|respond|speak|write)(?: to)?(?: me)?"
        r"(?: only)? in [A-Z][a-z]+(?:sh|ch|an|ese|ic|i|ek|ew)\b"
    ),
    "units": re.compile(r"(?i)\b(?:metric|imperial) (?:units|system)"),
    "indentation": re.compile(r"(?i)^use (?:tabs|(?:\w+ )?spaces)\b"),
}


def note_facts(passages: Iterable[Passage]) -> list[Fact]:
    """Labelled ids, contact details and standing instructions; of each name, the newest."""
    facts: dict[str, Fact] = {}
    for passage in passages:
        if not _CUE.search(passage.text[:MOST_READ].replace("**", "")):
            continue
        for sentence in own_sentences(passage):
            if not _UNSURE.search(sentence) or _INSTRUCTION.match(sentence):
                for name, text in _facts(sentence):
                    facts[name] = Fact(name, text, passage.turn, passage.at, "user")
    return list(facts.values())


def is_instruction(fact: Fact) -> bool:
    return fact.name.startswith(("instruction", "form of address")) or fact.name in _SUBJECTS


def own_sentences(passage: Passage) -> list[str]:
    """What the user asserts: no questions, quotations, code, pasted text or credentials."""
    if passage.role != "user":
        return []
    # The marker of a redaction also marks each cut, and a sentence that holds one is dropped.
    text = redact(passage.text[:MOST_READ]) + REDACTED * (len(passage.text) > MOST_READ)
    text = _NOT_THEIRS.sub("\n", text)
    for paste in _PASTE.finditer(text):
        if not _OWN_LIST.search(text, max(paste.end() - 60, 0), paste.end()):
            text = text[: paste.start()] + REDACTED
            break
    # A quoted word is a value; anything longer is somebody else speaking.
    text = _QUOTATION.sub(lambda quote: REDACTED if " " in quote[0] else quote[0], text)
    return [
        sentence
        for sentence in sentences(text.replace("’", "'"))
        if len(sentence) <= LONGEST and not re.search(r"[?？]|\[redacted]", sentence)
    ]


def _facts(sentence: str) -> Iterator[tuple[str, str]]:
    for match in _LABELLED.finditer(sentence):
        label = match["label"].lower().replace("_", " ").split()
        value = match["value"].split()[0]
        is_id = len(value) > 2 and (value.isupper() or re.search(r"[\d_]", value))
        if is_id and PLAIN_WORDS.isdisjoint(label) and label[-1] not in _NOT_IDS:
            yield " ".join([*label, "id"]), match["fact"]
    for name, pattern in _OWN.items():
        if own := pattern.search(sentence):
            yield name, own[1]
    if _CALL_ME.match(sentence) and not _WEEKDAY.search(sentence):
        yield "form of address", sentence
    elif instruction := _INSTRUCTION.match(sentence):
        order = instruction["order"] or instruction["trailing"]
        subject = next((name for name, rule in _SUBJECTS.items() if rule.search(order)), None)
        # "Always" and "never" are not part of the name, so that one revokes the other.
        topic = topic_words(order)
        words = [word for word in re.findall(r"\w+", order.lower()) if word in topic]
        if subject or len(words) > 1:
            yield subject or "instruction: " + " ".join(words[:6])[:80], sentence
