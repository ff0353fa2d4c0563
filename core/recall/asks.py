"""What recall is asked to answer."""

from dataclasses import dataclass

from turnfold.core.history import History
from turnfold.core.text.redaction import Patterns, redact
from turnfold.schemas.codec import well_formed

_ASKED_CHARACTERS = 1_400


@dataclass(frozen=True, slots=True)
class Ask:
    turn: int
    """The turn that asks, or would if it were appended. Only earlier ones can come back."""
    text: str
    at: float
    speaker: str
    shown_from: int
    """Turns from here on are in the request already, unless recall displaces them."""
    tokens: int
    """The most that may be spent. The gate decides how much of it is."""
    in_loop: bool = False
    """The text is a tool loop's task and then its latest step, and any turn can come back."""
    revisits: bool = False
    """The text is a step's calls, and only what they name and the request lacks is wanted."""
    patterns: Patterns = ()
    """Personal data to redact, beside credentials."""


def asked_text(ask: Ask) -> str:
    """Of a long message the start and the end are searched for, since that is where people ask."""
    text = redact(well_formed(ask.text), ask.patterns)
    if len(text) > _ASKED_CHARACTERS and not ask.in_loop:
        return f"{text[: _ASKED_CHARACTERS // 2]}\n{text[-_ASKED_CHARACTERS // 2 :]}"
    return text


def searched_before(history: History, ask: Ask) -> int:
    """The first turn that can't come back."""
    end = history.turns + 1
    return end if ask.in_loop else min(ask.turn, end)
