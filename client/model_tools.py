"""Tools that let the model search the history, page through a `ref://`, and remember a fact."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypeAlias

from pydantic import BaseModel, Field, ValidationError

from turnfold.client.inputs import plain
from turnfold.core.budget.memory import day
from turnfold.core.budget.rules import Rules
from turnfold.core.budget.toolset import HISTORY_TOOLS
from turnfold.core.text.excerpts import excerpt
from turnfold.core.text.passages import ref
from turnfold.core.text.quotes import frame
from turnfold.schemas.codec import JsonObject
from turnfold.schemas.errors import InvalidMessage
from turnfold.schemas.events import Format
from turnfold.schemas.formats import parse_call, result_message, tool_definition
from turnfold.schemas.history import Passage

if TYPE_CHECKING:
    from turnfold.client.conversation import AsyncConversation

_FRAMING = 80
_SMALLEST_PAGE = 100
_USUAL_HIT = 120
# More than a token usually holds, so that a page is cut by its tokens.
_CHARACTERS_A_TOKEN = 6


class Search(BaseModel):
    """Search the earlier turns of this conversation, including those that are left out."""

    query: Annotated[str, Field(description="Words, names or ids to look for.")]


class Read(BaseModel):
    """Read a turn or a tool result that was cut short, a page at a time."""

    ref: Annotated[str, Field(description="The ref:// that stands in for it.")]
    start: Annotated[int, Field(ge=0, description="The character to start at; 0 at first.")] = 0


class Remember(BaseModel):
    """Keep a short fact for the rest of this conversation. It replaces one of the same name."""

    name: Annotated[str, Field(description="What the fact is about.")]
    text: str


Arguments: TypeAlias = Search | Read | Remember

_TOOLS: dict[str, type[Arguments]] = dict(zip(HISTORY_TOOLS, (Search, Read, Remember), strict=True))


def definitions(format: Format) -> list[JsonObject]:
    return [
        tool_definition(name, tool.__doc__ or "", _parameters(tool), format)
        for name, tool in _TOOLS.items()
    ]


async def handle(chat: "AsyncConversation", call: object) -> JsonObject | None:
    parsed = parse_call(plain(call, "call"))
    if parsed.name not in _TOOLS:
        return None
    text = await answer(chat, parsed.name, parsed.arguments)
    return result_message(parsed.id, text, chat._rules().dialect.format)


async def answer(chat: "AsyncConversation", name: str, arguments: str) -> str:
    """The model's own mistake is told to it, so that it can call again."""
    try:
        return await use(chat, _parsed(name, arguments))
    except InvalidMessage as error:
        return f"Error: {error}"


async def use(chat: "AsyncConversation", tool: Arguments) -> str:
    rules = chat._rules()
    match tool:
        case Search():
            return _hits_text(await chat.search(tool.query, limit=_hit_count(rules)), rules)
        case Read():
            most = _page_tokens(rules) * _CHARACTERS_A_TOKEN
            page = await chat._ask("page", text=tool.ref, start=tool.start, limit=most)
            return _page_text(page["text"], tool.start, page["length"], rules)
        case Remember():
            await chat._send("fact", name=tool.name, text=tool.text, source="assistant")
            return "Remembered."


def _parsed(name: str, arguments: str) -> Arguments:
    try:
        return _TOOLS[name].model_validate_json(arguments)
    except ValidationError as error:
        raise InvalidMessage.of(error) from None


def _page_tokens(rules: Rules) -> int:
    """Small enough that an answer is not itself excerpted on arrival."""
    return max(rules.scaled(rules.profile.outputs.cap) - _FRAMING, _SMALLEST_PAGE)


def _hit_count(rules: Rules) -> int:
    return max(2, min(10, _page_tokens(rules) // _USUAL_HIT))


def _hits_text(hits: Sequence[Passage], rules: Rules) -> str:
    each = _page_tokens(rules) // max(len(hits), 1) - 30
    quoted = (
        f"{ref(hit.turn)}, {day(hit.at)}, {hit.role}:\n"
        + frame("turn", excerpt(hit.text, each, rules.dialect.count, ref(hit.turn)))
        for hit in hits
    )
    return "\n".join(quoted) or "No earlier turn matches. Try other words, or ask the user."


def _page_text(text: str, start: int, length: int, rules: Rules) -> str:
    most = _page_tokens(rules)
    while (tokens := rules.dialect.count(text)) > most:
        text = text[: int(len(text) * most / tokens * 0.95)]
    end = start + len(text)
    more = f"Go on with start={end}." if end < length else "This is the end."
    return f"Characters {start} to {end} of {length}. {more}\n{frame('page', text)}"


def _parameters(tool: type[Arguments]) -> JsonObject:
    schema = tool.model_json_schema()
    properties = {
        name: {key: field[key] for key in ("type", "description") if key in field}
        for name, field in schema["properties"].items()
    }
    return {"type": "object", "properties": properties, "required": schema["required"]}
