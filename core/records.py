"""Where a conversation's records are in the tables, and how each is stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, TypeAlias, TypeVar

from pydantic import TypeAdapter

from turnfold.core.history import History
from turnfold.core.text.passages import passage
from turnfold.schemas.codec import VERSION, check_version, dumps, loads
from turnfold.schemas.errors import Unavailable
from turnfold.schemas.events import Entry, TurnEvent, decode_entry, encode_entry
from turnfold.schemas.history import Node, Passage
from turnfold.schemas.keys import Change, Key, Table
from turnfold.schemas.windows import Turn, Window

Kind: TypeAlias = Literal["turn", "command"]
Origin: TypeAlias = tuple[float, int]
"""Of a forwarded event: when the wrong partition took it, and its offset there."""
T = TypeVar("T")


class Missing(Unavailable):
    """A record that another one points to is not in its table."""


def encode(value: object) -> bytes:
    fields = _adapter(type(value)).dump_python(value, exclude_defaults=True)
    return dumps({"version": VERSION, **fields})


def decode(kind: type[T], data: bytes) -> T:
    fields = check_version(loads(data), "stored")
    del fields["version"]
    value: T = _adapter(kind).validate_python(fields)
    return value


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True, slots=True)
class Forgotten:
    """The lasting marker of a `forget`. Records of earlier epochs are never read again."""

    epoch: int = 0
    offset: int = -1
    arrived: float = 0.0
    event: str = ""
    origin: Origin | None = None


@dataclass(frozen=True, slots=True)
class Records:
    """One epoch of one conversation, over a function that looks a record up."""

    key: Key
    epoch: int
    get: Callable[[Table, bytes], bytes | None]
    remember: Callable[[tuple[Key, int, int], Callable[[], Passage]], Passage]
    """Gives a passage from a cache, or else from the function."""
    generation: int = 0
    """Whose summaries it reads."""

    def of(self, generation: int) -> "Records":
        return self if generation == self.generation else replace(self, generation=generation)

    def record(self, *rest: str | int) -> bytes:
        return self.key.record(self.epoch, *rest)

    def read(self, kind: type[T], table: Table, *rest: str | int) -> T | None:
        data = self.get(table, self.record(*rest))
        return None if data is None else decode(kind, data)

    def write(self, value: object | None, table: Table, *rest: str | int) -> Change:
        return Change(table, self.record(*rest), None if value is None else encode(value))

    def entry(self, kind: Kind, number: int) -> Entry | None:
        data = self.get("transcript", self.record(kind, number))
        return None if data is None else decode_entry(data)

    def write_entry(self, kind: Kind, number: int, entry: Entry) -> Change:
        if kind == "turn":
            # Summaries and the index are about to read it, and need not decode it again.
            self.remember((self.key, self.epoch, number), lambda: passage(_turn(entry)))
        return Change("transcript", self.record(kind, number), encode_entry(entry))

    def numbered(self, id: str) -> int | None:
        """The number of the turn with this id, 0 for a command, and None if it is new."""
        data = self.get("conversations", self.record("id", id))
        return None if data is None else int(check_version(loads(data), "stored")["turn"])

    def write_id(self, id: str, turn: int) -> Change:
        value = dumps({"version": VERSION, "turn": turn})
        return Change("conversations", self.record("id", id), value)

    def node(self, level: int, last: int) -> Node:
        node = self.read(Node, "tree", self.generation, level, last)
        if node is None:
            raise Missing(f"{self.key}: the tree has no level {level} node ending at turn {last}")
        return node

    def turn_entry(self, number: int) -> Entry:
        entry = self.entry("turn", number)
        if entry is None:
            raise Missing(f"{self.key}: the transcript has no turn {number}")
        return entry

    def turn(self, number: int) -> Turn:
        return _turn(self.turn_entry(number))

    def passage(self, number: int) -> Passage:
        return self.remember((self.key, self.epoch, number), lambda: passage(self.turn(number)))

    def history(self, window: Window) -> History:
        return History(self.key, self.epoch, window.turns, window.rewound, self.turn, self.passage)


def _turn(entry: Entry) -> Turn:
    event = entry.event
    assert isinstance(event, TurnEvent) and event.format is not None
    return Turn(entry.turn, event.id, entry.time, event.format, event.message)
