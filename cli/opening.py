"""From a command's options to an open client."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from loguru import logger

from turnfold.client.turnfold import Turnfold
from turnfold.schemas.errors import TurnfoldError
from turnfold.workers.options import NO_EMBEDDER

if TYPE_CHECKING:
    from turnfold.workers.recall.embedders import Embedder

# Long enough to outlast a rebalance, since nobody's request is waiting.
_OPERATOR_TIMEOUT = 30.0


def is_folder(url: str) -> bool:
    return "://" not in url


def open_client(url: str, embedder: "str | Embedder", summariser: str | None = None) -> Turnfold:
    if not is_folder(url):
        return Turnfold.open(url)
    _quieten()
    model = None if embedder == NO_EMBEDDER else embedder
    return Turnfold.open(url, embedder=model, summariser=summariser)


def open_to_operate(
    url: str,
    summariser: str | None = None,
    qdrant_url: str | None = None,
    *,
    new_embedder: str | None = None,
    create: bool = False,
) -> Turnfold:
    """A folder's own summaries and indexing are left to the application that keeps it."""
    _quieten()
    if not create:
        check_exists(url)
    if not is_folder(url):
        return Turnfold.open(url, timeout=_OPERATOR_TIMEOUT)
    return Turnfold.open(
        url,
        timeout=_OPERATOR_TIMEOUT,
        background=False,
        summariser=summariser,
        embedder=new_embedder and f"{NO_EMBEDDER},{new_embedder}",
        qdrant_url=qdrant_url,
        qdrant_api_key=os.environ.get("TURNFOLD_QDRANT_API_KEY"),
    )


def check_exists(url: str) -> None:
    """Opening a folder creates it, which a command that only reads must not do."""
    if is_folder(url):
        from turnfold.streams.embedded import DATABASE

        if not (Path(url).expanduser() / DATABASE).is_file():
            raise TurnfoldError(f"{url} holds no conversations; check --url or TURNFOLD_URL")


def _quieten() -> None:
    """fastembed logs every attempt at a download, and turnfold reports a failure once."""
    logger.disable("fastembed")
