"""A turn as pieces that a dialect accepts, before it is known which group they join."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from turnfold.core.rendering.assembly import Piece
from turnfold.core.rendering.calls import within_limit
from turnfold.core.rendering.costs import part_tokens
from turnfold.core.rendering.dialects import Dialect
from turnfold.core.rendering.repairs import in_order, left_out, read_clean, repaired, translated
from turnfold.core.text.passages import ref
from turnfold.schemas.history import Role
from turnfold.schemas.ledger import Edit
from turnfold.schemas.messages import Media, Message, Opaque, Part, Text, ToolResult
from turnfold.schemas.windows import Turn


@dataclass(frozen=True, slots=True)
class Arrival:
    turn: Turn
    message: Message
    pieces: list[Piece]
    edit: Edit | None
    """What has been done to it that comparing the JSON would not show."""


def arrive(turn: Turn, dialect: Dialect, output_limit: Callable[[], int]) -> Arrival:
    message, damaged = read_clean(turn.message, turn.format)
    edit: Edit | None = "repaired" if damaged else None
    within, parts = admit(message, turn.format == dialect.format, dialect)
    pieces, results = [], 0
    rest = len(message.results) if message.role == "tool" else 0
    beside = within if message.role != "tool" else beside_results(within, dialect)
    limit = output_limit() if message.results else 0
    for part in parts:
        if isinstance(part, ToolResult):
            shown, tokens = within_limit(part, limit, ref(turn.number, results), dialect)
            pieces.append(Piece(shown, within, turn.number, results, tokens))
            edit, results = edit if shown is part else "excerpted", results + 1
        else:
            pieces.append(Piece(part, beside, turn.number, rest, part_tokens(part, dialect)))
    return Arrival(turn, message, pieces, edit)


def admit(message: Message, native: bool, dialect: Dialect) -> tuple[Message, list[Part]]:
    """The message to write the parts in, and the parts that the provider takes."""
    role = message.role
    parts = [each for part in message.parts if (each := admitted(part, role, native, dialect))]
    if role == "assistant":
        silent = dialect.format == "openai-chat" and all(
            part == Text("", part.raw) for part in parts
        )
        parts = [] if silent else in_order(parts, dialect)
    if parts and not native and role == "user" and message.name and dialect.format != "openai-chat":
        parts = _signed(parts, message.name)
    return envelope(message, native, dialect), parts


def admitted(part: Part, role: Role, native: bool, dialect: Dialect) -> Part | None:
    if isinstance(part, Media | Opaque) and not _may_hold(role, part, native, dialect):
        return left_out(part)
    ours = part if native else translated(part, dialect)
    return ours and repaired(ours, dialect)


def _may_hold(role: Role, part: Media | Opaque, native: bool, dialect: Dialect) -> bool:
    if role == "system" and dialect.format == "anthropic" and not dialect.model.mid_system:
        return False
    if role == "system" and dialect.format == "openai-responses":
        return True
    return role in ("user", "tool") or (native and isinstance(part, Opaque))


def envelope(message: Message, native: bool, dialect: Dialect) -> Message:
    if message.role == "system" and dialect.format == "anthropic" and not dialect.model.mid_system:
        return Message("user", (), raw=message.raw if native else None)
    return message if native else Message(message.role, (), message.name)


def beside_results(within: Message, dialect: Dialect) -> Message:
    """Where the text goes that came in one message with tool results."""
    return within if dialect.format == "anthropic" else Message("user", ())


def _signed(parts: list[Part], name: str) -> list[Part]:
    """Only Chat has a field for who spoke."""
    first = parts[0]
    if isinstance(first, Text):
        return [replace(first, text=f"{name}: {first.text}"), *parts[1:]]
    return parts
