"""`turnfold serve`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnfold.cli.extras import needing
from turnfold.cli.options import DEFAULT_URL, Embedder, Summariser, Url
from turnfold.cli.scope import QdrantUrl
from turnfold.cli.terminal import warn
from turnfold.schemas.errors import TurnfoldError
from turnfold.workers.options import DEFAULT_EMBEDDER, NO_EMBEDDER, WorkerOptions

if TYPE_CHECKING:
    from uvicorn import Server

    from turnfold.server.access import Tokens
    from turnfold.server.guard import Limits

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
DEFAULT_PORT = 8600


def serve(
    url: Url = DEFAULT_URL,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback one needs tokens.")
    ] = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    tokens: Annotated[
        Path | None,
        typer.Option(
            envvar="TURNFOLD_TOKENS_FILE",
            metavar="FILE",
            help='{"operator": ["TOKEN"], "tenants": {"acme": ["TOKEN"]}}. '
            "TURNFOLD_TOKENS may hold the same text.",
        ),
    ] = None,
    rate: Annotated[
        str, typer.Option(metavar="N/UNIT", help="Requests for each tenant, such as 100/second.")
    ] = "120000/minute",
    max_body: Annotated[int, typer.Option(metavar="MB", min=1, help="Of one request.")] = 40,
    max_open: Annotated[
        int, typer.Option(metavar="N", min=1, help="Conversations kept ready between requests.")
    ] = 1_024,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve https.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key.")] = None,
    embedder: Embedder = DEFAULT_EMBEDDER,
    summariser: Summariser = None,
    qdrant_url: QdrantUrl = None,
) -> None:
    """Serve conversations over HTTP until stopped, with the console at /console/."""
    check_servable(url)
    from turnfold.server.guard import Limits
    from turnfold.server.listening import bind, check_tls

    check_tls(tls_cert, tls_key)
    known, limits = read_tokens(tokens), Limits(max_body * 1024 * 1024, rate, max_open)
    with bind(host, port, known) as listener, suppress(KeyboardInterrupt):
        server = open_server(
            url, embedder, summariser, known, limits, qdrant_url, tls_cert, tls_key
        )
        name = f"[{host}]" if ":" in host else host
        warn(f"serving on http{'s' * bool(tls_cert)}://{name}:{listener.getsockname()[1]}")
        server.run([listener])


def check_servable(url: str) -> None:
    with needing("server"):
        import turnfold.server.app
        import turnfold.server.listening  # noqa: F401
    if url.lower().startswith(("http://", "https://")):
        raise TurnfoldError("--url (or TURNFOLD_URL): give the folder or kafka:// address to serve")


def read_tokens(file: Path | None = None) -> "Tokens | None":
    from turnfold.server.access import Tokens

    path = file or os.environ.get("TURNFOLD_TOKENS_FILE")
    listed = Path(path).read_bytes() if path else os.environ.get("TURNFOLD_TOKENS")
    return None if listed is None else Tokens.parse(listed)


def open_server(
    url: str,
    embedder: str,
    summariser: str | None,
    tokens: "Tokens | None",
    limits: "Limits | None" = None,
    qdrant_url: str | None = None,
    *tls: Path | None,
) -> "Server":
    from turnfold.cli.opening import is_folder
    from turnfold.server.app import create_app
    from turnfold.server.listening import server_for
    from turnfold.telemetry.export import export

    export("turnfold-server")
    model = None if embedder == NO_EMBEDDER else embedder
    api_key = os.environ.get("TURNFOLD_QDRANT_API_KEY")
    workers = WorkerOptions(summariser, model, qdrant_url, api_key) if is_folder(url) else None
    return server_for(create_app(url, workers, tokens=tokens, limits=limits), *tls)
