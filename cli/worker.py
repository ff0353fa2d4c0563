"""`turnfold worker`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from turnfold.cli.extras import needing
from turnfold.cli.options import DEFAULT_KAFKA_URL, Url
from turnfold.schemas.errors import TurnfoldError
from turnfold.workers.options import DEFAULT_EMBEDDER, NO_EMBEDDER, WorkerOptions


def _option(name: str, metavar: str, help: str, **limits: Any) -> Any:
    variable = "TURNFOLD_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", envvar=variable, metavar=metavar, help=help, **limits)


def worker(
    url: Url = DEFAULT_KAFKA_URL,
    data: Annotated[
        Path | None,
        _option("data", "FOLDER", "For tables and the index. Workers may share one."),
    ] = None,
    summariser: Annotated[
        str,
        _option("summariser", "NAME", "extractive, openai:MODEL, anthropic:MODEL or module:name."),
    ] = "extractive",
    concurrency: Annotated[
        int, _option("concurrency", "N", "Summaries written at once.", min=1)
    ] = 4,
    embedder: Annotated[
        str,
        _option(
            "embedder",
            "MODEL",
            "The embedding model, or none for BM25 alone. After commas, those that a rebuild may "
            "move to.",
        ),
    ] = DEFAULT_EMBEDDER,
    qdrant_url: Annotated[
        str | None,
        _option("qdrant-url", "URL", "A Qdrant server. Left out, each worker has its own index."),
    ] = None,
    qdrant_api_key: Annotated[
        str | None, _option("qdrant-api-key", "KEY", "Best given as the variable.")
    ] = None,
    partitions: Annotated[
        int | None,
        _option("partitions", "N", "Of new topics; 8 if left out. Fixed for good.", min=1),
    ] = None,
    retention_days: Annotated[
        float,
        _option("retention-days", "DAYS", "How long new topics keep old copies.", min=0.01),
    ] = 7,
    session_timeout: Annotated[
        float,
        _option("session-timeout", "SECONDS", "Silence before another worker takes over.", min=1),
    ] = 6,
    health_file: Annotated[
        Path | None, _option("health-file", "FILE", "Touched every second while all is well.")
    ] = None,
) -> None:
    """Serve conversations on Kafka until stopped, creating the topics if need be."""
    if not url.lower().startswith("kafka://"):
        raise TurnfoldError(
            "a worker needs --url kafka://host:9092; on a folder, the work is done in the "
            "process that opens it"
        )
    from platformdirs import user_cache_path

    from turnfold.streams.kafka.address import Address
    from turnfold.streams.worker.options import HostOptions
    from turnfold.telemetry.export import export

    with needing("worker"):
        from turnfold.streams.worker.process import run

    export("turnfold-worker")
    run(
        Address.parse(url),
        data or user_cache_path("turnfold") / "workers",
        WorkerOptions(
            summariser=summariser,
            embedder=None if embedder == NO_EMBEDDER else embedder,
            qdrant_url=qdrant_url,
            qdrant_api_key=qdrant_api_key,
            concurrency=concurrency,
        ),
        HostOptions(partitions, retention_days, session_timeout, health_file),
    )
