"""Which indexing and searches a conversation's newest state calls for, and has not yet had."""

from collections.abc import Container, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from turnfold.core.budget.rules import rules
from turnfold.core.effects import recall_ask
from turnfold.core.recall.revisits import revisit_ask
from turnfold.core.records import Records
from turnfold.core.state import State
from turnfold.workers.effects import Effects
from turnfold.workers.futures import flatten, then


@dataclass(slots=True)
class Recalling:
    indexed: tuple[int, int] = (0, 0)
    asked_again: int = 0
    revisited: int = 0

    def search(
        self, state: State, records: Records, running: Container[str], effects: Effects
    ) -> Iterator[tuple[str, Future[Any]]]:
        """Each search that it starts, under a name that is `running` until its result is in."""
        window, history = state.window, records.history(state.window)
        if window.asked != window.recall.asked and "recall" not in running:
            yield "recall", effects.recall(recall_ask(window, history), state, records)
        elif window.recall.degraded and self.asked_again != window.asked:
            self.asked_again = window.asked
            if effects.options.embedder is not None:
                # What it lacked may only have been late: the model, or a backlog of embedding.
                ask, idle = recall_ask(window, history), effects.recaller.idle(history.key)
                again = then(idle, lambda _: effects.recall(ask, state, records))
                yield f"recall {window.asked} again", flatten(again)
        if "revisit" not in running and (step := revisit_ask(window, history, self.revisited)):
            self.revisited = window.turns
            yield "revisit", effects.revisit(step, state, history)

    def index(self, state: State, records: Records, effects: Effects) -> None:
        window, profile = state.window, rules(state.window.settings).profile
        reach = (window.turns, max(window.folded, window.planned))
        if reach != self.indexed and profile.recall.enabled:
            self.indexed, history = reach, records.history(window)
            patterns, embedder = profile.privacy.patterns, state.generation.embedder
            effects.recaller.update(history, reach[1], patterns, embedder)
