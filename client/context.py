"""What a read returns."""

import marshal
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

from turnfold.core.budget.compose import Composition
from turnfold.schemas.codec import JsonObject
from turnfold.schemas.events import Basis
from turnfold.schemas.ledger import Ledger

_CONTAINERS = frozenset({dict, list, tuple})
_messages = attrgetter("messages")


class Ready:
    """A composition, prepared so that each reader gets its own copy of the request cheaply."""

    def __init__(self, composition: Composition, missing: tuple[str, ...]) -> None:
        self.composition = composition
        self.degraded = composition.degraded + missing
        # Version 2 writes a shared object out each time, so that copies share nothing.
        self._fields = marshal.dumps(composition.fields, 2)
        self._messages = list(chain.from_iterable(map(_messages, composition.groups)))
        self._nested, self._places = _nested(self._messages)

    def request(self) -> JsonObject:
        """Containers are copied and put in each other again. Texts, the bulk of it, are shared."""
        messages = list(map(dict.copy, self._messages))
        nested = [each.copy() for each in self._nested]
        parents: list[Any] = messages + nested
        for (parent, key), child in zip(self._places, nested, strict=True):
            parents[parent][key] = child
        return {**marshal.loads(self._fields), self.composition.field: messages}


def _nested(messages: list[JsonObject]) -> tuple[list[Any], list[tuple[int, str | int]]]:
    """Each container within them, and its parent's index among messages and containers and key."""
    if _CONTAINERS.isdisjoint(map(type, chain.from_iterable(map(dict.values, messages)))):
        return [], []
    found: list[Any] = list(messages)
    places = []
    for index, parent in enumerate(found):
        for key, value in parent.items() if type(parent) is dict else enumerate(parent):
            if type(value) in _CONTAINERS:
                found.append(list(value) if type(value) is tuple else value)
                places.append((index, key))
    return found[len(messages) :], places


class Context:
    """The next request, and the account of how it was made."""

    def __init__(self, ready: Ready) -> None:
        self._ready = ready

    @cached_property
    def request(self) -> JsonObject:
        """Keyword arguments for the provider's SDK. They are the caller's own to edit."""
        return self._ready.request()

    @property
    def tokens(self) -> int:
        return self._ready.composition.ledger.tokens

    @property
    def ledger(self) -> Ledger:
        return self._ready.composition.ledger

    @property
    def degraded(self) -> tuple[str, ...]:
        """What is missing, each as "code: sentence". Empty when nothing is."""
        return self._ready.degraded

    @property
    def basis(self) -> Basis:
        """What ties a reply's usage and thinking to this request."""
        return self._ready.composition.basis

    def is_same(self, other: "Context") -> bool:
        """Whether both are one composition, so that what was made of one serves for the other."""
        return self._ready is other._ready

    def __repr__(self) -> str:
        return (
            f"Context(tokens={self.tokens}, budget={self.ledger.budget}, degraded={self.degraded})"
        )
