"""Finds the ids, numbers and names in a text, and the words that say what it is about."""

import re
from functools import lru_cache
from importlib.resources import files
from itertools import takewhile
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["code", "symbol", "number", "name"]
"""Two kinds of id: a code is issued (HAT017, 7731), and a symbol is chosen (to_bytes, int64)."""

PLAIN_WORDS = frozenset(files("turnfold.core.text").joinpath("plain_words.txt").read_text().split())
"""English function words and small talk."""

LONGEST = 120
"""Anything longer is a blob, not an id."""

# Scripts without spaces are left out of this class, so that an id ends where they begin.
_LETTER = "0-9A-Za-z_À-ÖØ-öø-ɏͰ-ӿ"
_JOINT = r"(?:[-./@:+]|://|(?<=\d),(?=\d{3}(?!\d)))"
_CANDIDATE = re.compile(
    # The start of a word, which in source code may follow an escaped line break.
    rf"(?:(?<![{_LETTER}])(?!(?<=\\)[nrt]|(?<=<)/)|(?<=\\[nrt]))"
    rf"(?![a-z]++(?![{_LETTER}]|[-./@:+][{_LETTER}/]))"
    rf"[$€£¥#/]?[{_LETTER}]++(?:{_JOINT}[{_LETTER}]++)*+%?|[ァ-ヺ][ァ-ヺー]{{2,}}"
)
_NUMBER = re.compile(
    r"[$€£¥#]?\d[\d,.:]*(?:[-/]\d\d?){0,2}(?:%|-?[a-z]{1,7}|-[A-Z]|[AP]M|[KMG]B?|T[\d:.+Z-]+)?"
)
_LONG_NUMBER = re.compile(r"#?(?!(?:19|20)\d\d$)\d{4,}")
_CODE = re.compile(r"\d{3}|^(?=...)[A-Z\d#-]+$|\d[a-zA-Z]+\d+[a-zA-Z]|@")
_SYMBOL = re.compile(
    r"[_@]|\w\w\.[a-z_]\w|\.\w+\.|^\w\w\.[A-Z]\w|^/|/.*/|[a-z][A-Z]|^[A-Z]{6}$|[A-Z]{2}[a-z]{2}"
)
_DIGIT = re.compile(r"\d")
_QUANTITY = re.compile(r"(?i)(?<!id)(?<!number)(?<!code)(?<!order)=$|\blines? $|[(+*-] ?$")
_MID_SENTENCE = re.compile(r"(?:[\w,] |[=(\[]|[^\x00-\u2e7f])$")
_MORE_NAME = re.compile(r"(?: [A-ZÀ-ÞА-Я][a-zß-ÿа-я]++(?![\w=]|[-./@]\w)){1,3}")
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W\d_{_UNSPACED}]{{3,}}")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")


def mentions(text: str) -> dict[str, Kind]:
    """Each id, number and name as it is written, in order of first appearance."""
    found: dict[str, Kind] = {}
    end = 0
    for match in _CANDIDATE.finditer(text):
        term, start = match[0], match.start()
        if start < end or not (kind := found.get(term) or kind_of(term)):
            continue
        if kind == "name" and term.istitle():
            # Any word has a capital at the start of a sentence.
            if not _MID_SENTENCE.search(text, start - 2, start):
                continue
            if more := _MORE_NAME.match(text, match.end()):
                term += "".join(f" {w}" for w in takewhile(kind_of, more[0].split()))
                end = start + len(term)
        elif term.isdigit() and _QUANTITY.search(text, start - 24, start):
            kind = "number"
        found[term] = kind
    return found


def kind_of(term: str) -> Kind | None:
    return _kind(term) if 2 <= len(term) <= LONGEST else None


@lru_cache(maxsize=4_096)
def _kind(term: str) -> Kind | None:
    if term.lower() in PLAIN_WORDS:
        return None
    if _DIGIT.search(term):
        if _NUMBER.fullmatch(term):
            return "code" if _LONG_NUMBER.fullmatch(term) else "number"
        return "code" if _CODE.search(term) and "/" not in term else "symbol"
    if _SYMBOL.search(term):
        return "symbol" if term.strip("_") else None
    return "name" if term[0].isupper() or "ァ" <= term[0] <= "ヺ" else None


def topic_words(text: str) -> frozenset[str]:
    """Lower-case content words; in scripts without spaces, pairs of characters."""
    words = frozenset(_WORD.findall(text.lower())) - PLAIN_WORDS
    return words if text.isascii() else words.union(_PAIR.findall(text))
