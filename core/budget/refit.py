"""Making a window anew, after a rewind or a change of model, format, budget or profile."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, takewhile

from turnfold.core.budget.folds import move_out
from turnfold.core.budget.rules import rules
from turnfold.core.budget.shape import newest_turn, task_index
from turnfold.core.history import History
from turnfold.core.rendering.dialects import Dialect
from turnfold.core.rendering.groups import add_turn, convert
from turnfold.schemas.windows import Group, Memory, Window

# Few texts have more characters to a token, so going by this reads enough turns to fill a window.
_CHARACTERS = 6
_OPENING_TURNS = 6


def refit(window: Window, old: Dialect, history: History | None) -> Window:
    """Without a history, the turns that the window holds are converted and no others come back."""
    new = rules(window.settings).dialect
    if history is not None:
        # What one model's thinking was bound to means nothing to another.
        return _from_history(window if old == new else replace(window, recent=()), history)
    system, anchors, recent = (
        tuple(convert(group, old, new) for group in groups)
        for groups in (window.system, window.anchors, window.recent)
    )
    return replace(window, system=system, anchors=anchors, recent=recent)


def rewind(window: Window, to: int, history: History | None) -> Window | None:
    if to >= newest_turn(window):
        return window
    rewound = (*(taken for taken in window.rewound if taken[1] < to), (to + 1, window.turns))
    memory = window.memory if window.memory.last <= to else Memory()
    window = replace(window, rewound=rewound, memory=memory, planned=0)
    kept = tuple(group for group in window.recent if group.last <= to)
    # Cutting the window short keeps its prefix cached, but only gives the right request if its
    # new end is whole and it still has a user turn.
    ends_whole = kept and kept[-1].last == to and not kept[-1].edits
    if ends_whole and to > window.folded and (task_index(kept) >= 0 or not window.folded):
        return replace(window, recent=kept)
    return _from_history(window, replace(history, rewound=rewound)) if history else None


def _from_history(window: Window, history: History) -> Window:
    ruled = rules(window.settings)
    leading = list(takewhile(lambda n: history.passage(n).role == "system", history.numbers()))
    first = len(leading) and leading[-1]
    start, fits = _start(history, first + 1, ruled.budget, ruled.scaled(ruled.profile.outputs.cap))
    whole = int(ruled.budget * ruled.profile.fold.threshold)
    limit = whole if fits else ruled.scaled(ruled.profile.outputs.cap)

    def groups(numbers: Iterable[int], before: tuple[Group, ...] = ()) -> tuple[Group, ...]:
        """The turns can't join a group from `before`, and won't reuse its call ids."""
        built = (*before, Group("note", (), 0))
        for number in numbers:
            built = add_turn(built, history.turn(number), ruled.dialect, lambda: limit)
        return built[len(before) + 1 :]

    older = list(islice(history.numbers(first + 1, start - 1), _OPENING_TURNS))
    backwards = (n for n in range(history.turns, first, -1) if history.live(n))
    task = next((n for n in backwards if history.passage(n).role == "user"), start)
    opening = groups(n for n in older if n < task)
    opening += groups(islice(history.numbers(task, start - 1), _OPENING_TURNS), opening)
    tail = groups(history.numbers(start), opening)
    bases = {group.first: group.basis for group in window.recent if group.basis}
    tail = tuple(
        replace(each, basis=bases[each.first]) if each.first in bases else each for each in tail
    )
    window = replace(
        window,
        system=groups(leading),
        anchors=(),
        memory=Memory(),
        recent=opening + tail,
        folded=0,
        planned=0,
    )
    if not older:
        return window
    folded = next(n for n in range(start - 1, 0, -1) if history.live(n))
    return replace(move_out(window, len(opening)), folded=folded)


def _start(history: History, first: int, budget: int, output_cap: int) -> tuple[int, bool]:
    """A cut point with more than a window's worth after it, and whether everything may fit."""
    shown = whole = 0
    start, role = first, "tool"
    for number in range(history.turns, first - 1, -1):
        if not history.live(number):
            continue
        passage = history.passage(number)
        if shown > budget and _opens_group(history, start, role, passage.role):
            return start, False
        tokens = len(passage.text) // _CHARACTERS + 3
        shown += min(tokens, output_cap) if passage.role == "tool" else tokens
        whole += tokens
        start, role = number, passage.role
    return first, whole <= budget


def _opens_group(history: History, number: int, role: str, before: str) -> bool:
    if role != "assistant" or before == "assistant":
        return role == "user"
    # A Responses item with an id may hang on reasoning from before the last tool output.
    turn = history.turn(number)
    bound = turn.format == "openai-responses" and "id" in turn.message
    return before != "tool" or not bound or turn.message.get("type") == "reasoning"
