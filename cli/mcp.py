"""`turnfold mcp`."""

from typing import Annotated

import typer

from turnfold.cli.extras import needing
from turnfold.cli.options import DEFAULT_URL, Embedder, Summariser, Tenant, Url
from turnfold.workers.options import DEFAULT_EMBEDDER


def mcp(
    conversation: Annotated[str, typer.Argument(help="The only one that the tools can reach.")],
    url: Url = DEFAULT_URL,
    tenant: Tenant = "default",
    embedder: Embedder = DEFAULT_EMBEDDER,
    summariser: Summariser = None,
) -> None:
    """Offer a conversation's search, read and pin tools over MCP, on stdin and stdout."""
    from turnfold.cli.opening import check_exists, open_client

    with needing("mcp"):
        from turnfold.server.mcp import create_server
    check_exists(url)
    with open_client(url, embedder, summariser) as client:
        create_server(client.conversation(conversation, tenant=tenant)).run("stdio")
