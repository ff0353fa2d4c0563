"""How each event changes a window. The owner and a client's local view both go through here."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from turnfold.core.budget.calibration import learn
from turnfold.core.budget.compose import compose
from turnfold.core.budget.folds import fold_if_due, output_limit
from turnfold.core.budget.refit import refit, rewind
from turnfold.core.budget.rules import merged, rules
from turnfold.core.budget.shape import front_of, task_index
from turnfold.core.budget.slices import RESERVED
from turnfold.core.budget.toolset import choose_tools
from turnfold.core.history import History
from turnfold.core.rendering.binding import bind_reasoning
from turnfold.core.rendering.groups import add_turn
from turnfold.schemas.errors import BudgetExceeded, InvalidMessage
from turnfold.schemas.events import (
    Event,
    PinEvent,
    PutEvent,
    Settings,
    SettingsEvent,
    SwitchEvent,
    TurnEvent,
)
from turnfold.schemas.formats import check_system, check_tools, parse
from turnfold.schemas.windows import Correction, Pin, Recall, Slice, Turn, Window


def check(window: Window, event: Event) -> None:
    """Raise InvalidMessage for an event that this conversation can't take."""
    match event:
        case TurnEvent():
            parse(event.message, event.format or rules(window.settings).dialect.format)
        case SettingsEvent(settings=given):
            format = rules(merged(window.settings, given)).dialect.format
            if given.system is not None:
                check_system(given.system, format)
            if given.tools is not None:
                check_tools(given.tools, format)
        case PutEvent() if event.slice in RESERVED:
            raise InvalidMessage(f"slice: {event.slice!r} is one of turnfold's own; rename it")


def advance(window: Window, event: Event, arrived: float, history: History | None) -> Window:
    """The window after a checked event, other than a rewind or a forget.

    The owner has the `history`, and folds on time. A client has none, and folds only when it
    must, so that it doesn't run ahead of summaries that only the owner has.
    """
    window = expire(window, arrived)
    match event:
        case TurnEvent():
            return _append(window, event, arrived, eager=history is not None)
        case SettingsEvent():
            window = _configure(window, merged(window.settings, event.settings), history)
        case SwitchEvent():
            settings = merged(window.settings, Settings(profile=event.to.profile))
            window = _configure(window, settings, history)
        case PinEvent():
            window = replace(window, pins=_pinned(window, event, arrived))
        case PutEvent():
            slice = Slice(event.slice, tuple(event.items), event.cap, event.priority)
            slices = {old.name: old for old in window.slices} | {slice.name: slice}
            window = replace(window, slices=tuple(each for each in slices.values() if each.items))
        case _:
            return window
    return fold_if_due(window, eager=history is not None)


def preview(window: Window, query: str, now: float) -> Window:
    """The window as it would be with the query appended as a user turn."""
    message = {"role": "user", "content": query}
    return advance(window, TurnEvent(conversation="?", id="?", message=message), now, None)


def take_back(window: Window, to: int, history: History | None) -> Window | None:
    """The window after a rewind to a turn, or None if that takes a history and there is none."""
    rewound = rewind(window, to, history)
    return rewound and _ask(fold_if_due(rewound, eager=False))


def expire(window: Window, now: float) -> Window:
    """The window without the pins whose time or turns have run out."""
    lasting = tuple(
        pin
        for pin in window.pins
        if (pin.until is None or now < pin.until)
        and (pin.until_turn is None or window.turns <= pin.until_turn)
    )
    return window if len(lasting) == len(window.pins) else replace(window, pins=lasting)


def _append(window: Window, event: TurnEvent, arrived: float, *, eager: bool) -> Window:
    ruled = rules(window.settings)
    dialect = ruled.dialect
    correction = _corrected_by(window, event) if event.usage else window.correction
    at = event.at.timestamp() if event.at else arrived
    turn = Turn(window.turns + 1, event.id, at, event.format or dialect.format, event.message)
    recent = add_turn(window.recent, turn, dialect, partial(output_limit, window))
    group, system = recent[-1], window.system
    if group.kind == "system" and len(recent) == 1 and not window.folded:
        system, recent = (*system, group), ()
    elif group.kind == "assistant" and group.first == turn.number and dialect.model.binds_reasoning:
        recent = (*recent[:-1], replace(group, basis=_basis(window, event)))

    folded = window.folded
    window = replace(window, turns=turn.number, system=system, recent=recent, correction=correction)
    window = expire(window, arrived)
    # A user turn is about to be read, so its fold waits for the reply if there is room to.
    if group.kind == "user" and group.messages:
        return _ask(fold_if_due(choose_tools(window, turn), eager=False))
    window = fold_if_due(window, eager=eager)
    return _ask(window, turn.number) if window.folded > folded and group.outputs else window


def _ask(window: Window, step: int = 0) -> Window:
    """Want recall for the newest user turn, or for a step of its tool loop."""
    task = task_index(window.recent)
    if not (window.folded and rules(window.settings).profile.recall.enabled):
        return replace(window, asked=0, recall=Recall()) if window.asked else window
    asked = step or (window.recent[task].first if task >= 0 else 0)
    return replace(window, asked=asked, recall=Recall())


def _corrected_by(window: Window, event: TurnEvent) -> Correction:
    with suppress(BudgetExceeded):
        if event.usage is not None:
            estimate = (event.basis or compose(window).basis).estimate
            reported = event.usage.input_tokens
            return learn(window.correction, estimate, reported, rules(window.settings))
    return window.correction


def _basis(window: Window, event: TurnEvent) -> str:
    """A reply that names no context is taken to have been made from the plain history."""
    if event.basis is not None:
        return event.basis.digest
    if window.folded or window.pins or any(group.edits for group in window.recent):
        return ""
    return bind_reasoning(front_of(window), window.recent, rules(window.settings).dialect)[1]


def _configure(window: Window, settings: Settings, history: History | None) -> Window:
    if settings is window.settings:
        return window
    old, new = rules(window.settings), rules(settings)
    correction = window.correction if old.dialect == new.dialect else Correction()
    tools = window.tools if settings.tools is window.settings.tools else None
    changed = replace(window, settings=settings, correction=correction, tools=tools)
    if (old.dialect, old.profile, old.budget) == (new.dialect, new.profile, new.budget):
        return changed
    return _ask(refit(replace(changed, tools=None), old.dialect, history))


def _pinned(window: Window, event: PinEvent, arrived: float) -> tuple[Pin, ...]:
    pins = {pin.name: pin for pin in window.pins}
    if event.text is None:
        pins.pop(event.name, None)
    else:
        until = None if event.ttl is None else arrived + event.ttl
        until_turn = None if event.turns is None else window.turns + event.turns
        pins[event.name] = Pin(event.name, event.text, event.source, until, until_turn)
    return tuple(pins.values())
