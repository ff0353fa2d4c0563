"""An MCP server for one conversation. No tool takes a conversation, so none can reach another."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from turnfold.client.adapters.runner import Chat, Runner, window_of
from turnfold.client.model_tools import Read, Search, use
from turnfold.core.budget.rules import rules
from turnfold.schemas.errors import InvalidMessage, TurnfoldError
from turnfold.schemas.windows import Window

PIN_PREFIX = "model."
PIN_SOURCE = "the model, not the user"
MOST_PINS = 8
MOST_PIN_CHARACTERS = 500
# Pins are never cut, so without this a model could leave its own conversation no room.
PINS_SHARE = 0.1

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_PINS = ToolAnnotations(read_only_hint=False, idempotent_hint=True, open_world_hint=False)
_PIN_FRAMING = 12


def create_server(conversation: Chat) -> MCPServer[None]:
    runner = Runner(conversation)
    chat = runner.chat
    server = MCPServer[None]("turnfold", version=_version(), log_level="WARNING")
    pinning = asyncio.Lock()

    @server.tool(description=Search.__doc__, annotations=_READS, structured_output=False)
    async def search(query: Annotated[str, Search.model_fields["query"]]) -> str:
        with _explained():
            return await runner.arun(use(chat, Search(query=query)))

    @server.tool(description=Read.__doc__, annotations=_READS, structured_output=False)
    async def read(
        ref: Annotated[str, Read.model_fields["ref"]],
        start: Annotated[int, Read.model_fields["start"]] = 0,
    ) -> str:
        with _explained():
            return await runner.arun(use(chat, Read(ref=ref, start=start)))

    @server.tool(annotations=_PINS, structured_output=False)
    async def pin(
        name: Annotated[str, Field(pattern=r"^[\w-]{1,40}$", description="A short label.")],
        text: Annotated[str, Field(max_length=MOST_PIN_CHARACTERS, description="Empty unpins.")],
    ) -> str:
        """Show a short note of yours in every later request. It replaces one of the same name."""
        # On one line, it can't pass itself off as a second pin from another source.
        key, line = PIN_PREFIX + name, " ".join(text.split())
        with _explained():
            async with pinning:
                _check_pin(window_of(chat), key, line)
                await runner.arun(
                    chat.pin(key, line, source=PIN_SOURCE) if line else chat.unpin(key)
                )
        return "Pinned." if line else "Unpinned."

    return server


def _check_pin(window: Window, key: str, text: str) -> None:
    if any(pin.name == key and pin.source != PIN_SOURCE for pin in window.pins):
        raise InvalidMessage("name: belongs to a pin that is not yours; choose another")
    if not text:
        return
    others = {p.name: p.text for p in window.pins if p.source == PIN_SOURCE and p.name != key}
    names = ", ".join(name.removeprefix(PIN_PREFIX) for name in others) or "none"
    if len(others) >= MOST_PINS:
        raise InvalidMessage(f"you have {MOST_PINS} pins already ({names}); unpin one first")
    ruled = rules(window.settings)
    pins = (others | {key: text}).items()
    tokens = sum(ruled.dialect.count(f"{name} {text}") + _PIN_FRAMING for name, text in pins)
    if tokens > (most := int(ruled.budget * PINS_SHARE)):
        raise InvalidMessage(
            f"your pins would take {tokens} tokens, and may take {most}; "
            f"shorten this one or unpin another (you have: {names})"
        )


@contextmanager
def _explained() -> Iterator[None]:
    """The SDK tells the model the reason only of a ToolError."""
    try:
        yield
    except TurnfoldError as error:
        raise ToolError(str(error)) from None


def _version() -> str:
    return next((each.version for each in metadata.distributions(name="turnfold")), "")
