"""What every adapter needs of a conversation, whichever client opened it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Generic

from turnfold.client import model_tools
from turnfold.client.adapters.mirror import Framework, M, Mirror
from turnfold.client.adapters.runner import Chat, Runner, window_of
from turnfold.core.budget.compose import Composition, compose
from turnfold.core.budget.rules import rules
from turnfold.core.budget.shape import room
from turnfold.core.rendering.models import find_model
from turnfold.schemas.codec import JsonObject
from turnfold.schemas.events import Settings
from turnfold.schemas.formats import tool_definition
from turnfold.schemas.windows import Window

# How far, as a share of the budget, the stored system text and tools may be from a call's own.
_SLACK = 0.02


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: JsonObject


@dataclass(frozen=True, slots=True)
class Call:
    """What a framework will send besides the messages."""

    system: str
    tools: tuple[Tool, ...]
    model: str | None


HISTORY_TOOLS = tuple(
    Tool(each["name"], each["description"], each["parameters"])
    for each in model_tools.definitions("openai-responses")
)


def usage(input_tokens: int, cached_tokens: int) -> JsonObject | None:
    """`input_tokens` includes the cached ones. Frameworks say 0 where they were told nothing."""
    return {"input_tokens": input_tokens, "cached_tokens": cached_tokens} if input_tokens else None


class Bridge(Runner, Generic[M]):
    """Its coroutines, and its mirror's, are run by `run` or `arun`."""

    def __init__(self, chat: Chat, framework: Framework[M]) -> None:
        super().__init__(chat)
        self.mirror = Mirror(self.chat, framework)
        self._format = framework.format
        self._overlay: tuple[Settings, Call, Settings] | None = None
        self._smaller_since: int | None = None

    async def configure(self, model: str | None = None) -> None:
        """Set the format, and the model unless the caller has named one."""
        await self.chat._configure()
        stored = window_of(self.chat).settings
        changed: JsonObject = {} if stored.format == self._format else {"format": self._format}
        follows = model and model != stored.model and self.chat._settings.model is None
        if follows and (stored.budget or find_model(model, self._format).known):
            changed["model"] = model
        if changed:
            await self.chat._send("settings", settings=changed)

    async def request(self, call: Call) -> Composition:
        """The next request, budgeted with the call's own system text and tools."""
        window = window_of(self.chat)
        actual = self._with(call, window)
        if self._worth_storing(window, actual):
            front = {"system": actual.settings.system, "tools": actual.settings.tools}
            await self.chat._send("settings", settings=front)
        composition = compose(self._with(call, (await self.chat._recalled(None)).window))
        self.chat._basis = composition.basis
        return composition

    async def answer(self, tool: str, arguments: str) -> str:
        """The result of a call of one of `HISTORY_TOOLS`."""
        return await model_tools.answer(self.chat, tool, arguments)

    def _worth_storing(self, stored: Window, actual: Window) -> bool:
        """The workers need only the size, to fold on time, and a prompt may change at each call.

        Growth is stored at once, and shrinkage once it has outlasted a fold.
        """
        grown, slack = room(stored) - room(actual), rules(stored.settings).budget * _SLACK
        if grown >= -slack:
            self._smaller_since = None
        elif self._smaller_since is None:
            self._smaller_since = stored.folded
        lasted = self._smaller_since not in (None, stored.folded)
        return grown > slack or lasted or stored.settings.tools is None

    def _with(self, call: Call, window: Window) -> Window:
        stored = window.settings
        # Counts are cached by the settings' identity.
        if self._overlay is None or self._overlay[0] is not stored or self._overlay[1] != call:
            system = call.system if call.system.strip() else self.chat._settings.system or ""
            front = {"system": system, "tools": self._definitions(call.tools)}
            self._overlay = stored, call, stored.model_copy(update=front)
        return replace(window, settings=self._overlay[2], tools=None)

    def _definitions(self, tools: Iterable[Tool]) -> list[JsonObject]:
        return [
            tool_definition(tool.name, tool.description, tool.parameters, self._format)
            for tool in {tool.name: tool for tool in tools}.values()
        ]
