"""What the owner needs of its host, beside the tables."""

from collections.abc import Callable
from dataclasses import dataclass

from turnfold.schemas.events import Event
from turnfold.schemas.keys import Key
from turnfold.schemas.windows import Published


@dataclass(frozen=True, slots=True)
class Hosting:
    """Each is called from any thread, under the owner's lock, and must not wait."""

    publish: Callable[[Key, Published], None]
    send: Callable[[Event], object]
    """Adds an event of the owner's own to the log."""
    has_waiting: Callable[[Key], bool] = lambda key: False
    """Whether more of this conversation's events are about to be applied."""
    owns: Callable[[Key], bool] = lambda key: True
    """A timer may ring just as its conversation is released."""
    unloaded: Callable[[Key], None] = lambda key: None
