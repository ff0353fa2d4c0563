"""Scores a summary against what it covers: what it lost, and what it has with no source."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from turnfold.core.summaries.extractive import summary_of
from turnfold.core.summaries.salience import read
from turnfold.core.text.counting import slices
from turnfold.core.text.dates import day_of
from turnfold.core.text.mentions import Kind, mentions
from turnfold.core.text.redaction import Patterns, redact_request
from turnfold.core.text.statements import unescape
from turnfold.schemas.history import SummaryRequest

THRESHOLD = 0.5

_TOKENS_A_TERM = 50
"""Prose is expected to hold one term of a kind in this many tokens, where there are that many."""
_IN_PASSING = 0.4
"""A term that weighs less, such as a hash in a listing, is not missed."""
# Terms are judged in classes, so that keeping plenty of one can't make up for losing another. Each
# has its kinds, a least length, and the weight lost that leaves no doubt (a user's id is over 1).
_CLASSES = (
    (("code",), 5, 1.0),
    (("code",), 0, 1.0),
    (("code", "symbol"), 0, 4.0),
    (("code", "symbol", "number", "name"), 0, 8.0),
)

_ATOM = re.compile(r"[a-zà-öø-ɏͰ-ӿ]+|\d+|[ァ-ヺー]+")
_FIGURE = re.compile(
    r"(\d{1,3}(?:,\d{3}){1,5}(?!\d)|\d{1,18}+(?!\d))(\.\d{1,9})?( ?(?:k|m|thousand|million)\b)?"
)
_SCALES = {"k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PUNCTUATION = re.compile(r"[\W_]+")
# A summary may use these of its own accord: headings, roles, and dates spelt out.
_OWN_WORDS = frozenset(
    """user assistant tool system summary agent customer key open questions decisions facts goal
    state status steps details actions context progress outcome pending id ids ai utc am pm usd eur
    january february march april may june july august september october november december jan feb
    mar apr jun jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday
    sunday""".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class Drift:
    loss: float
    """From 0 to 1: how far it falls short of the terms that a summary of its size can hold."""
    invention: float
    """From 0 to 1. One id with no source gives 0.6."""
    lost: tuple[str, ...]
    """The weightiest first."""
    invented: tuple[str, ...]

    @property
    def score(self) -> float:
        return 1 - (1 - self.loss) * (1 - self.invention)

    @property
    def flagged(self) -> bool:
        return self.score >= THRESHOLD


def measure_drift(summary: str, source: SummaryRequest, patterns: Patterns = ()) -> Drift:
    """`source` holds the raw passages (or the nodes) covered, and the size that was allowed."""
    source = redact_request(source, patterns)
    covered, written = _Text(_everything(source)), _Text(summary)
    terms = mentions(summary)
    invented = {term: kind for term, kind in terms.items() if not covered.has(term, kind)}
    trust = 1.0
    for term, kind in invented.items():
        trust *= 1 - _gravity(term, kind)
    loss, lost = _loss(written, source)
    return Drift(loss, 1 - trust, lost, tuple(invented))


def _everything(source: SummaryRequest) -> str:
    times = [at for node in source.nodes for at in (node.since, node.until)]
    days = {day_of(at) for at in (*times, *(passage.at for passage in source.passages))}
    # "Last year" and "next year" may be given as numbers.
    dates = " ".join(f"{day} {day.year - 1} {day.year + 1}" for day in sorted(days))
    text = source.text
    return f"{dates}\n{text}\n{unescape(text)}" if "\\" in text else f"{dates}\n{text}"


def _gravity(term: str, kind: Kind) -> float:
    """A small number may be a count and a name may be a paraphrase. An id is neither."""
    if kind == "number":
        return 0.6 if re.search(r"^[$€£¥#]|\d,?\d\d", term) else 0.1
    if kind == "name":
        return 0.6 if " " in term else 0.3
    return 0.6


def _loss(written: "_Text", source: SummaryRequest) -> tuple[float, tuple[str, ...]]:
    """The extractive summary shows what fits. Any other terms of the source do as well as its."""
    reading = read(source)
    known = reading.mentions
    achievable, kept = (
        {term for term, mention in known.items() if text.has(term, mention.kind, exactly=True)}
        for text in (_Text(summary_of(reading, source.max_tokens)), written)
    )
    ranked = sorted(known.items(), key=lambda item: -item[1].weight)
    worst, lost = 0.0, []
    for kinds, length, beyond_doubt in _CLASSES:
        weights = {t: m.weight for t, m in ranked if m.kind in kinds and len(t) >= length}
        expected = [term for term in weights if term in achievable and weights[term] > _IN_PASSING]
        enough = min((len(expected) + 2) // 3, max(source.max_tokens // _TOKENS_A_TERM, 1))
        due = sum(weights[term] for term in expected[:enough])
        held = sum(weight for term, weight in weights.items() if term in kept)
        missing = [term for term in expected if term not in kept]
        if held < due:
            certainty = min(sum(weights[term] for term in missing) / beyond_doubt, 1)
            worst = max(worst, certainty * (1 - held / due) ** 2)
        lost += missing
    return worst, tuple(dict.fromkeys(lost))


class _Text:
    """Answers whether a term occurs, whatever its case, punctuation or number format."""

    def __init__(self, text: str) -> None:
        self._text = text.lower()
        self._atoms = {atom for piece in slices(self._text) for atom in _ATOM.findall(piece)}

    @cached_property
    def _figures(self) -> set[Decimal]:
        found = {figure for piece in slices(self._text) for figure in _FIGURE.findall(piece)}
        return {value for figure in found for value in _values(*figure)}

    @cached_property
    def _squashed(self) -> str:
        return "".join(_PUNCTUATION.sub("", piece) for piece in slices(self._text))

    def has(self, term: str, kind: Kind, exactly: bool = False) -> bool:
        """Unless `exactly`, a term may also be put together from parts that occur."""
        term = term.lower()
        atoms = _ATOM.findall(term)
        if _ISO_DATE.match(term):
            # The source may have spelt the day out, or given it as "last Friday".
            return term in self._text if exactly else atoms[0] in self._atoms
        if kind == "number" or term.lstrip("#").isdigit():
            if self._atoms.issuperset(atoms) and (len(atoms) == 1 or term in self._text):
                return True
            figures = _FIGURE.findall(term)
            return bool(figures) and all(not self._figures.isdisjoint(_values(*f)) for f in figures)
        if exactly:
            return self._whole(term, atoms)
        if kind == "code":
            parts = filter(None, re.split(r"[./:]", term))
            return all(self._whole(part, _ATOM.findall(part)) for part in parts)
        return all(self._word(atom) for atom in atoms)

    def _whole(self, term: str, atoms: list[str]) -> bool:
        if len(atoms) == 1:
            return atoms[0] in self._atoms
        numbers = (atom for atom in atoms if atom.isdigit())
        return self._atoms.issuperset(numbers) and _PUNCTUATION.sub("", term) in self._squashed

    def _word(self, word: str) -> bool:
        """Italy has a source in "Italian", and "APIs" in "API"."""
        stem = word[: max(4, len(word) - 2)] if len(word) > 4 else word.removesuffix("s")
        return word in self._atoms or word in _OWN_WORDS or stem in self._text


def _values(whole: str, fraction: str, scale: str) -> set[Decimal]:
    value = Decimal(whole.replace(",", "") + fraction)
    return {value, value * _SCALES.get(scale.strip(), 1)}
