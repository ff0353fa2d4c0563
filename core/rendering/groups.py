"""Turns into groups. Whatever a history holds, every run of its groups is valid to send."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Literal

from turnfold.core.rendering import calls
from turnfold.core.rendering.arrivals import Arrival, admit, arrive, beside_results
from turnfold.core.rendering.assembly import (
    REASONING,
    Piece,
    edited,
    last_message,
    put_together,
    take_apart,
    text_piece,
    unpaired,
)
from turnfold.core.rendering.dialects import Dialect
from turnfold.core.rendering.reasoning import can_drop_reasoning, without_reasoning
from turnfold.core.rendering.repairs import EMPTY
from turnfold.core.rendering.steps import add_reply, add_results, continues
from turnfold.schemas.codec import well_formed
from turnfold.schemas.formats.anthropic import server_pair
from turnfold.schemas.history import Role
from turnfold.schemas.messages import Message, ToolCall, ToolResult
from turnfold.schemas.windows import Group, Turn

_turn = itemgetter(0)


def add_turn(
    recent: tuple[Group, ...], turn: Turn, dialect: Dialect, output_limit: Callable[[], int]
) -> tuple[Group, ...]:
    """The groups with one more, or with the turn joined to the last.

    The limit takes a pass over the window, so it is asked for only if the turn has results.
    """
    arrival = arrive(turn, dialect, output_limit)
    role, group = arrival.message.role, None
    step = recent[-1] if recent and recent[-1].kind == "assistant" else None
    if step is not None:
        # Rewound turns in between keep their numbers, as blank ids.
        ids = (*step.ids, *[""] * (turn.number - step.last - 1), turn.id)
        if role == "tool":
            group = add_results(replace(step, ids=ids), arrival, recent, dialect)
        elif role == "assistant" and continues(step, arrival, dialect):
            group = add_reply(replace(step, ids=ids), arrival, recent, dialect)
    if group is not None:
        return (*recent[:-1], _accounted(group, arrival, dialect))

    group = Group("note" if role == "tool" else role, (), 0, turn.number, (turn.id,))
    if role == "assistant":
        group = add_reply(group, arrival, recent, dialect)
    elif role == "tool":
        group = put_together(group, _orphaned(arrival.pieces, dialect), dialect)
    elif role == "user" and not arrival.pieces and last_message(recent).get("role") != "user":
        group = put_together(group, _said_nothing(turn.number, dialect), dialect)
    else:
        group = put_together(group, arrival.pieces, dialect)
    return (*recent, _accounted(group, arrival, dialect))


def _said_nothing(turn: int, dialect: Dialect) -> list[Piece]:
    """A blank user turn still has to part two replies, or open the request."""
    return [text_piece(EMPTY, "user", dialect, turn)]


def _orphaned(pieces: list[Piece], dialect: Dialect) -> list[Piece]:
    return [
        each
        for piece in pieces
        for each in (
            calls.quoted(piece, dialect) if isinstance(piece.part, ToolResult) else [piece]
        )
    ]


def _accounted(group: Group, arrival: Arrival, dialect: Dialect) -> Group:
    """The group, with a note of the turn if it does not go out as it came in."""
    number = arrival.turn.number
    if group.edits and group.edits[-1][0] == number:
        return group
    if number not in map(_turn, group.parts):
        return edited(group, [number], "dropped")
    if arrival.edit:
        return edited(group, [number], arrival.edit)
    if arrival.turn.format != dialect.format or _shows(group, arrival.message, dialect):
        return group
    return edited(group, [number], "repaired")


def _shows(group: Group, message: Message, dialect: Dialect) -> bool:
    if message.raw in group.messages:
        return True
    # Anthropic's results may come in several turns, and go out in one message.
    if dialect.format != "anthropic" or message.role != "tool" or group.kind != "assistant":
        return False
    blocks = [part.raw for part in message.parts]
    return [block for block in group.messages[-1]["content"] if block in blocks] == blocks


@lru_cache(maxsize=256)
def note(
    text: str, dialect: Dialect, role: Literal["user", "system"] = "user", tokens: int = 0
) -> Group:
    """Text of our own. Anthropic takes a system message in too few places to be given one."""
    system = role == "system" and dialect.format != "anthropic"
    text = well_formed(text)
    speaker: Role = "system" if system else "user"
    pieces = [text_piece(text, speaker, dialect, tokens=tokens)] if text.strip() else []
    return put_together(Group("system" if system else "note", (), 0), pieces, dialect)


def convert(group: Group, old: Dialect, new: Dialect) -> Group:
    """A group for another format or model. What it has lost to excerpts stays lost."""
    if old == new:
        return group
    native, pieces = old.format == new.format, take_apart(group, old)
    if native and new.format == "openai-responses" and can_drop_reasoning(pieces, old):
        # One model's encrypted reasoning may be refused by another.
        pieces = without_reasoning(pieces, old) if REASONING in group.keys else pieces
    if not native:
        # The message between two replies was only there for the thinking of the second.
        pieces = [each for each in pieces if each.turn or each.within.role != "user"] or pieces
    pieces = _translated(pieces, group, native, new)
    if group.kind == "user" and group.messages and not pieces:
        pieces = _said_nothing(group.first, new)
    if not native and group.kind == "assistant":
        pieces = _renamed(pieces, group.first, new)
    lost = {turn for turn, _, _ in group.parts} - {piece.turn for piece in pieces}
    return put_together(edited(replace(group, held=()), lost, "dropped"), pieces, new)


def _translated(pieces: list[Piece], group: Group, native: bool, dialect: Dialect) -> list[Piece]:
    made: list[Piece] = []
    envelopes: dict[tuple[int, bool], Message] = {}
    for piece in pieces:
        source = replace(piece.within, role="system") if group.kind == "system" else piece.within
        first = not made or made[-1].turn != piece.turn
        alone = replace(source, parts=(piece.part,), name=source.name if first else "")
        within, parts = admit(alone, native, dialect)
        beside = within.role == "tool" and not isinstance(piece.part, ToolResult)
        within = beside_results(within, dialect) if beside else within
        within = envelopes.setdefault((id(piece.within), beside), within)
        for part in parts:
            made += calls.without_media(
                replace(piece, within=within).holding(part, dialect), dialect
            )
    return made


def _renamed(pieces: list[Piece], first: int, dialect: Dialect) -> list[Piece]:
    """Anthropic wants ids to differ across groups too, and the others are out of sight here."""
    ids: dict[str, str] = {}
    shapes: dict[str, Piece] = {}
    renamed = []
    for piece in pieces:
        if isinstance(call := piece.part, ToolCall):
            taken = set(ids.values())
            if dialect.format == "anthropic" and not call.id.endswith(f"_t{first}"):
                taken.add(call.id)
            ids[call.id] = calls.usable_id(call.id, first, taken, dialect)
            piece = replace(piece, part=replace(call, id=ids[call.id]))
            shapes[call.id] = calls.placeholder(replace(call, id=ids[call.id]), dialect)
        elif isinstance(piece.part, ToolResult):
            piece = calls.answering(piece, shapes[piece.part.id], dialect)
        renamed.append(piece)
    return renamed


def needs_closer(last: Group, dialect: Dialect) -> bool:
    """Whether the model would refuse a request that ends with this group."""
    if dialect.format != "anthropic" or not last.messages:
        return False
    role, content = last.messages[-1]["role"], last.messages[-1]["content"]
    if role != "assistant":
        return False
    if not isinstance(content, str) and content[-1]["type"] != "text":
        # A turn that the provider paused for its own tool is resumed by sending it back. A result
        # whose call is in another group may become a tag, which is text.
        calls, results = unpaired(last.messages)
        return bool(results) and not calls and server_pair(content[-1])[1] in results
    text = content if isinstance(content, str) else content[-1]["text"]
    return not dialect.model.prefill or text[-1].isspace() or REASONING in last.keys


def leads_loop(group: Group, dialect: Dialect) -> bool:
    """Whether it holds thinking that an open tool loop must keep."""
    needed = dialect.format == "anthropic" and not dialect.model.binds_reasoning
    return needed and REASONING in group.keys and group.messages[-1]["role"] == "user"
