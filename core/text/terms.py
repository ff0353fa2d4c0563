"""The terms that BM25 matches: stems, exact ids and paths, and pairs of unspaced characters."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from py_rust_stemmers import SnowballStemmer  # type: ignore[import-untyped]

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, whose particles attach to the word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f"
)
# `\w` leaves out the vowel signs of Indic scripts.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}++(?:(?:[-_./@:]|__|::){_LETTER}++)*+)")
_JOINT = re.compile(r"[-_./@:]+|(?<=[a-z])(?=[A-Z][a-z])")
_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST = 256
_USUAL_WORD = 16

_FUNCTION_WORDS = """
    a about after again all also am an and any are aren as at be because been before being both but
    by can could couldn d did didn do does doesn doing don during each for from had has have haven
    having he her here hers herself him himself his how i if in into is isn it its itself just ll m
    me more most my myself no nor not now of off on once only or other our ours out over own re s
    same she should so some such t than that the their theirs them themselves then there these they
    this those through to too under until up us ve very was wasn we were what when where which while
    who whom whose why will with would wouldn you your yours yourself
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())

_K1 = 1.2
_B = 0.5
_USUAL_TERMS = 20
_MOST_ASKED = 64

_stem = SnowballStemmer("english").stem_word


def terms(text: str) -> list[str]:
    """In order, with repeats."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    found: list[str] = []
    for word in text.split():
        found += _usual_word_terms(word) if len(word) <= _USUAL_WORD else _word_terms(word)
    return found


def is_exact(term: str) -> bool:
    """Whether a term is an id, a path or the like, which two texts seldom share by chance."""
    return len(term) >= 4 and term.isascii() and not term.replace("-", "").isalpha()


def weights(found: Iterable[str]) -> dict[int, float]:
    """BM25's weight for each term of a text, by the term's hash. The index supplies the IDF."""
    counts = Counter(map(term_hash, found))
    damping = _K1 * (1 - _B + _B * counts.total() / _USUAL_TERMS)
    return {term: times * (_K1 + 1) / (times + damping) for term, times in counts.items()}


def query_weights(found: Iterable[str]) -> dict[int, float]:
    """Each term once, ids and paths first and doubled, up to a number that keeps a search quick."""
    distinct = sorted(dict.fromkeys(found), key=is_exact, reverse=True)[:_MOST_ASKED]
    return {term_hash(term): 1.0 + is_exact(term) for term in distinct}


def term_hash(term: str) -> int:
    return zlib.crc32(term.encode())


def _word_terms(word: str) -> tuple[str, ...]:
    found: list[str] = []
    for unspaced, token in _TOKEN.findall(word):
        if token:
            found += _token_terms(token[:_LONGEST])
        else:
            found += [unspaced[i : i + 2] for i in range(max(len(unspaced) - 1, 1))]
    return tuple(found)


_usual_word_terms = lru_cache(maxsize=16_384)(_word_terms)


@lru_cache(maxsize=16_384)
def _token_terms(token: str) -> tuple[str, ...]:
    """A word's stem; for a compound, the whole, its path segments and the stems of its words."""
    words = [_fold(word) for word in _JOINT.split(token)]
    found = [
        _stem(word) if word.isalpha() else word for word in words if word not in FUNCTION_WORDS
    ]
    if len(words) > 1:
        whole = _fold(token)
        found += [part for part in (whole, *re.split("[/:]+", whole)) if part not in words]
        return tuple(dict.fromkeys(found))
    return tuple(found)


def _fold(word: str) -> str:
    word = word.casefold()
    return word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))
