"""Groups and requests from plain lists of messages, with no window around them."""

from turnfold.core.rendering.dialects import dialect
from turnfold.core.rendering.front import front
from turnfold.core.rendering.groups import add_turn, needs_closer, note
from turnfold.core.rendering.markers import mark_cache
from turnfold.schemas.windows import Turn


def turn(message, format="openai-chat", number=1):
    return Turn(number, f"t{number}", 0.0, format, message)


def grouped(messages, format="openai-chat", model=None, *, to=None, limit=10**6):
    groups = ()
    for number, message in enumerate(messages, 1):
        groups = add_turn(
            groups, turn(message, format, number), dialect(to or format, model), lambda: limit
        )
    return groups


def sent(groups):
    return [message for group in groups for message in group.messages]


def edits(groups):
    return {number: edit for group in groups for number, edit in group.edits}


def request(groups, spoken, *, system=None, tools=None, stable=None):
    """The groups as a whole request, opened and closed where the provider needs that."""
    groups = tuple(group for group in groups if group.messages)
    if spoken.opens_with_user and groups and groups[0].messages[0]["role"] == "assistant":
        groups = (note("Hello.", spoken), *groups)
    if groups and needs_closer(groups[-1], spoken):
        groups += (note("Continue.", spoken),)
    stable = len(groups) if stable is None else stable
    fields, groups = mark_cache(front(system, tools, (), "", spoken), groups, stable, spoken)
    return fields | {spoken.field: sent(groups)}
