"""Reads a summary request and judges what in it is likely to matter later."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from turnfold.core.summaries.summary_lines import SUMMARY, Line, parse, role_of, speaker_of
from turnfold.core.text.dates import day_of
from turnfold.core.text.mentions import Kind, mentions, topic_words
from turnfold.core.text.statements import clip, read_output, read_speech, sentences
from turnfold.schemas.history import SummaryRequest

# Characters read: of one tool result, of any other turn, and of a whole request.
MOST_OUTPUT, MOST_SPEECH, MOST_IN_ALL = 9_000, 24_000, 240_000

VOICE = {"user": 1.0, "assistant": 0.8, SUMMARY: 0.8, "system": 0.3, "tool": 0.25}
"""What a speaker chose to say counts for more than what a tool happened to print."""
_KIND: dict[Kind, float] = {"code": 1.5, "symbol": 1.0, "name": 0.7, "number": 0.7}
_FEW = 20
"""A turn with more terms than this is a listing or a paste."""

_DECISION = re.compile(
    r"\b(?:decid|decision|agreed|chose|settled on|go(?:ing)? with|let's (?:use|keep|drop)"
    r"|approved|must (?!have)|deadline|prefer|allerg|to-?do\b"
    r"|(?:we|i)(?: will|'ll) (?:use|ship|keep|switch|drop)"
    r"|from now on|remember (?:that|to)|root cause|the (?:issue|problem|bug|fix|goal|plan) is"
    r"|ha(?:s|ve) been (?:succ|cancel|book|updat|fix|refund)|open question|unresolved|still need"
    r"|undecided|blocked|waiting (?:for|on))|^(?:please )?(?:always|never|do not|don't) "
    r"(?!mind|worry)|决定|決定|必须|结论|截止"
)
_PUT_OFF = re.compile(
    r"(?i)not sure|n.t know|no idea|get back to|find out|\bnot yet|\btbd\b|不确定"
)
_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our)\b|[我私]")
_ID_FIELD = re.compile(r"(?:id|Id|ID)=(\S+)")
_FIELD = re.compile(r"(?<!\w)(\w{1,24}+=)(\d[\d.]*+)(?!\S)")


@dataclass(slots=True)
class Statement:
    line: Line
    turn: int
    """Its place in the request. Each line of a node counts as a turn."""
    terms: dict[str, Kind]
    words: frozenset[str]
    weight: float
    """For who said it and how lately."""
    bonus: float = 0.0
    """For being a decision, an open question or the like, whatever it mentions."""


@dataclass(slots=True)
class Mention:
    kind: Kind
    text: str
    """The term, with its key if it is a number from a record."""
    speaker: str
    turn: int
    place: int
    weight: float = 0.0


@dataclass(slots=True)
class Reading:
    statements: list[Statement] = field(default_factory=list)
    mentions: dict[str, Mention] = field(default_factory=dict)
    days: set[str] = field(default_factory=set)


@dataclass(frozen=True, slots=True)
class _Turn:
    speaker: str
    day: str
    age: float
    """0 for the newest in the request, 1 for the oldest."""
    statements: list[str]
    rest: str = ""
    bare: bool = False
    vetted: bool = False
    """It comes from a node, so it has been found worth keeping once already."""


def read(request: SummaryRequest) -> Reading:
    reading = Reading()
    for number, turn in enumerate(_turns(request)):
        role = role_of(turn.speaker)
        voice = max(VOICE[role], 0.4) if turn.vetted else VOICE[role]
        weight = voice * (1 - 0.6 * turn.age)
        terms: dict[str, Kind] = {}
        for text in turn.statements:
            line = Line(turn.speaker, turn.day, text)
            statement = Statement(line, number, mentions(text), topic_words(text), weight)
            reading.statements.append(statement)
            terms |= statement.terms
        rest = _listed(turn.rest) if turn.bare else mentions(turn.rest)
        if terms or rest:
            weights = _shared(rest, weight) | _shared(terms, weight)
            _note_mentions(reading.mentions, terms | rest, weights, turn, number)
        reading.days.add(turn.day)
    speakers = {s.line.speaker for s in reading.statements if role_of(s.line.speaker) != "tool"}
    for term, mention in reading.mentions.items():
        # A speaker's name is on every line of theirs already.
        is_speaker = mention.kind == "name" and any(f"({term})" in s for s in speakers)
        mention.weight = 0 if is_speaker else _KIND[mention.kind] * min(mention.weight, 3.0)
    _award_bonuses(reading.statements)
    return reading


def _turns(request: SummaryRequest) -> Iterator[_Turn]:
    parts = len(request.nodes) + len(request.passages)
    share = max(MOST_IN_ALL // max(parts, 1), 600)
    # A node stands for about as much time as ten passages.
    span = remaining = 10 * len(request.nodes) + len(request.passages)
    for node in request.nodes:
        remaining -= 10
        for line in parse(node):
            text = clip(line.text, MOST_SPEECH)
            found = list(sentences(text)) if line.speaker == SUMMARY else [text]
            found, rest = ([], text) if line.bare else (found, "")
            yield _Turn(line.speaker, line.day, remaining / span, found, rest, line.bare, True)
    for passage in request.passages:
        remaining -= 1
        if passage.role == "tool":
            found, rest = read_output(clip(passage.text, min(share, MOST_OUTPUT)))
        else:
            found, rest = read_speech(clip(passage.text, min(share, MOST_SPEECH)))
        yield _Turn(speaker_of(passage), str(day_of(passage.at)), remaining / span, found, rest)


def _listed(text: str) -> dict[str, Kind]:
    """Here a capital always marks a name, and a key is not a term of its own."""
    keys = {key.removesuffix("=") for key, _ in _FIELD.findall(text)}
    return {term: kind for term, kind in mentions(f", {text}").items() if term not in keys}


def _shared(terms: dict[str, Kind], weight: float) -> dict[str, float]:
    """One term among hundreds in a listing says little."""
    return dict.fromkeys(terms, weight * min(1.0, _FEW / max(len(terms), 1)) ** 0.5)


def _note_mentions(
    known: dict[str, Mention],
    terms: dict[str, Kind],
    weights: dict[str, float],
    turn: _Turn,
    number: int,
) -> None:
    """Add one turn's terms. Each is credited to the weightiest role that used it."""
    role = role_of(turn.speaker)
    fields = " ".join(text for text in (*turn.statements, turn.rest) if "=" in text)
    keys = {value: key for key, value in _FIELD.findall(fields)}
    ids = set(_ID_FIELD.findall(fields))
    for place, (term, kind) in enumerate(terms.items()):
        mention = known.get(term)
        if mention is None or VOICE[role] > VOICE[role_of(mention.speaker)]:
            speaker = role if role == "tool" else turn.speaker
            shown = keys.get(term, "") + term
            before = mention.weight if mention else 0.0
            mention = known[term] = Mention(kind, shown, speaker, number, place, before)
        labelled = term in ids or (kind == "code" and role == "user" and len(terms) <= _FEW)
        mention.weight += weights[term] * (2 if labelled else 0.4 if len(term) < 3 else 1)


def _award_bonuses(statements: list[Statement]) -> None:
    opening = iter((6.0, 4.0, 3.0))
    for index, statement in enumerate(statements):
        text = statement.line.text.lower().replace("’", "'")
        role = role_of(statement.line.speaker)
        if role == "tool":
            statement.bonus = 3.0 * ("error" in text or "failed" in text)
        elif not statement.words and not statement.terms:
            continue
        elif text.endswith(("?", "？")):
            statement.bonus = _openness(statement, statements[index + 1 : index + 13])
        elif _DECISION.search(text):
            statement.bonus = 4.0 if role == "user" else 3.0
        elif role == "user" and "code" in statement.terms.values() and _FIRST_PERSON.search(text):
            statement.bonus = 4.0
        elif _FIRST_PERSON.search(text) and len(statement.words) > 1:
            statement.bonus = 0.8 if role == "user" else 0.3
        # The first thing that the user says is usually the task.
        if role == "user" and index < 8 and len(statement.words) > 2:
            statement.bonus += next(opening, 0.0)


def _openness(question: Statement, following: list[Statement]) -> float:
    """Most for a question that was put off or got no reply; some if nobody took up its subject."""
    substance = len(question.words) + len(question.terms)
    replies = [s for s in following if s.line.speaker != question.line.speaker]
    if substance < 2:
        return 0.0
    if not replies or any(_PUT_OFF.search(reply.line.text) for reply in replies[:2]):
        return 4.0
    taken_up = any(not reply.words.isdisjoint(question.words) for reply in replies)
    if taken_up or substance < 3:
        return 0.0
    return 0.5 if re.search(r"(?i)\byour?\b", question.line.text) else 3.0
