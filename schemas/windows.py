"""The window: all that a conversation's next request can be made from.

The owner keeps it, publishes it, and a client lays its own later events over it.
"""

from dataclasses import dataclass, field
from typing import Literal

from turnfold.schemas.codec import JsonObject
from turnfold.schemas.events import Format, Settings
from turnfold.schemas.history import Passage
from turnfold.schemas.ledger import Edit


@dataclass(frozen=True, slots=True)
class Turn:
    number: int
    id: str
    at: float
    format: Format
    message: JsonObject


@dataclass(frozen=True, slots=True, eq=False)
class Group:
    """Turns that stay or go together, such as calls and their results, ready to be sent.

    Every boundary between two groups is a valid cut point. Groups compare by identity, which
    lets a run of them key a cache.
    """

    kind: Literal["system", "user", "assistant", "note"]
    """A note is text in the user's role that the user did not write."""
    messages: tuple[JsonObject, ...]
    tokens: int
    first: int = 0
    """Its turns are numbered from here, one for each id. Text of our own has none."""
    ids: tuple[str, ...] = ()
    edits: tuple[tuple[int, Edit], ...] = ()
    outputs: int = 0
    """The part of `tokens` that is tool results."""
    reasoning: int = 0
    """Further tokens that it costs only while it is in the open tool loop."""
    pending: tuple[str, ...] = ()
    """Ids of calls that have no result, as they came in."""
    basis: str = ""
    """The digest of the request that its reasoning is bound to."""
    digest: str = ""
    """Of its messages, for the models that bind reasoning."""
    parts: tuple[tuple[int, int, int], ...] = ()
    """For each part of its messages: the turn it is from, its index in a ref, and its tokens."""
    held: tuple[JsonObject, ...] = ()
    """Reasoning that can't be sent until what it led to arrives."""
    keys: tuple[str, ...] = ()
    """What can be looked up without parsing it, such as the ids that must not come again."""

    @property
    def last(self) -> int:
        return self.first + len(self.ids) - 1


@dataclass(frozen=True, slots=True)
class Pin:
    name: str
    text: str
    source: str | None = None
    until: float | None = None
    until_turn: int | None = None


@dataclass(frozen=True, slots=True)
class Slice:
    """One of the caller's own."""

    name: str
    items: tuple[str, ...]
    cap: int | None = None
    priority: int | None = None


@dataclass(frozen=True, slots=True)
class Memory:
    """The facts and summaries that the last fold adopted."""

    last: int = 0
    """The last turn that they cover."""
    facts: tuple[str, ...] = ()
    rolling: str = ""
    nodes: tuple[str, ...] = ()
    stand_in: bool = False


@dataclass(frozen=True, slots=True)
class Recall:
    asked: int = 0
    """The turn that it answers."""
    quotes: tuple[Passage, ...] = field(default=(), hash=False)
    """Best first. There may be hundreds, which a cache's key has no time to hash."""
    degraded: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Correction:
    """What reported usage has shown: the true count is `estimate * scale + extra`."""

    scale: float = 1.0
    extra: int = 0


@dataclass(frozen=True, slots=True, eq=False)
class Window:
    settings: Settings = field(default_factory=Settings)
    pins: tuple[Pin, ...] = ()
    slices: tuple[Slice, ...] = ()
    system: tuple[Group, ...] = ()
    """The system turns that the conversation opened with."""
    anchors: tuple[Group, ...] = ()
    memory: Memory = Memory()
    recent: tuple[Group, ...] = ()
    """After a fold inside a tool loop, these still start with the newest user turn."""
    recall: Recall = Recall()
    tools: tuple[int, ...] | None = None
    """Which tool definitions are shown, when the profile picks among them."""
    correction: Correction = Correction()
    turns: int = 0
    folded: int = 0
    """The last turn that a fold has moved out."""
    planned: int = 0
    """Where the next fold means to cut, so that its summary can be written beforehand."""
    folded_at: int = 0
    """How many turns there were at the last fold."""
    asked: int = 0
    """The turn that recall should answer. It is pending until `recall.asked` is the same."""
    rewound: tuple[tuple[int, int], ...] = ()
    """Ranges of turns that were taken back. Their numbers are not used again."""


@dataclass(frozen=True, slots=True)
class Published:
    """A window, and how far into the log it reaches."""

    window: Window = field(default_factory=Window)
    offset: int = -1
    event: str = ""
    """The id of the last event applied."""
    epoch: int = 0
    """How many times the conversation has been forgotten."""
