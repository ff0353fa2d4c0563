"""The way in: `Turnfold.open(url)`, and `AsyncTurnfold`, which is the same, awaited."""

import asyncio
import os
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from pydantic import ValidationError

from turnfold.client import inputs
from turnfold.client.conversation import AsyncConversation, Conversation
from turnfold.client.hosts import open_host
from turnfold.client.line import Line
from turnfold.client.waiting import block, finish, suspend
from turnfold.schemas.errors import InvalidMessage
from turnfold.schemas.events import Addressed, Format, Settings
from turnfold.schemas.profiles import Profile, built_in_profiles, load_profile
from turnfold.workers.options import SummariserChoice, WorkerOptions

if TYPE_CHECKING:
    from turnfold.workers.recall.embedders import Embedder

TIMEOUT = 10.0


class Workers(TypedDict, total=False):
    """For the embedded host, whose workers run in this process. See `WorkerOptions`."""

    summariser: SummariserChoice
    embedder: "str | Embedder | None"
    qdrant_url: str | None
    qdrant_api_key: str | None
    concurrency: int
    background: bool


class Options(TypedDict, total=False):
    """A conversation's settings. What is left out keeps its stored value."""

    profile: str | Path | Profile | None
    model: str | None
    budget: int | None
    max_output: int | None
    format: Format | None
    system: str | Iterable[object] | None
    tools: Iterable[object] | None


class Turnfold:
    """A client. One is enough for a process, and threads can share it."""

    def __init__(self, line: Line) -> None:
        self.line = line
        """To the host, for tools that work on many conversations: see `ops.fleet.Fleet`."""

    @classmethod
    def open(
        cls,
        url: str | os.PathLike[str],
        *,
        timeout: float = TIMEOUT,
        token: str | None = None,
        **workers: Unpack[Workers],
    ) -> Self:
        """Open a folder, "kafka://host:9092" or "http://host:8600".

        A write or a query gives up after `timeout`. A server's `token` defaults to TURNFOLD_TOKEN.
        """
        timeout = inputs.seconds(timeout, "timeout")
        host = open_host(url, WorkerOptions(**workers), timeout, in_loop=False, token=token)
        return cls(Line(host, block, timeout))

    def conversation(
        self, id: str, *, tenant: str = "default", **options: Unpack[Options]
    ) -> Conversation:
        """Open or create a conversation. Settings that are unchanged write nothing."""
        return Conversation(finish(_conversation(self.line, id, tenant, options)))

    def close(self) -> None:
        self.line.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncTurnfold:
    """Use `async with AsyncTurnfold.open(url)`, or await `open` and later `close`."""

    def __init__(self, line: Line) -> None:
        self.line = line

    @classmethod
    def open(
        cls,
        url: str | os.PathLike[str],
        *,
        timeout: float = TIMEOUT,
        token: str | None = None,
        **workers: Unpack[Workers],
    ) -> Self:
        timeout = inputs.seconds(timeout, "timeout")
        host = open_host(url, WorkerOptions(**workers), timeout, in_loop=True, token=token)
        return cls(Line(host, suspend, timeout))

    async def conversation(
        self, id: str, *, tenant: str = "default", **options: Unpack[Options]
    ) -> AsyncConversation:
        return await _conversation(self.line, id, tenant, options)

    async def close(self) -> None:
        await asyncio.to_thread(self.line.close)

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _conversation(line: Line, id: str, tenant: str, options: Options) -> AsyncConversation:
    fields: dict[str, Any] = dict(options)
    profile = options.get("profile")
    if isinstance(profile, str | Path) and profile not in built_in_profiles():
        # The profile travels with the conversation, so that workers need no copy of the file.
        fields["profile"] = load_profile(profile)
    for name in fields.keys() & {"system", "tools"}:
        fields[name] = inputs.plain(fields[name], name)
    try:
        key = Addressed(tenant=tenant, conversation=id, id="?").key
        settings = Settings.model_validate(fields)
    except ValidationError as error:
        raise InvalidMessage.of(error) from None
    chat = AsyncConversation(line, key, await line.watch(key), settings)
    await chat._configure()
    return chat
