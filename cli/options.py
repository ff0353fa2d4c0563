"""Options that mean the same in every command. Each command gives its own default."""

from typing import Annotated

import typer

from turnfold.schemas.history import Format as FormatName

DEFAULT_URL = "./state"
DEFAULT_KAFKA_URL = "kafka://localhost:9092"

_URL = typer.Option(
    "--url",
    envvar="TURNFOLD_URL",
    metavar="URL",
    help="A folder for the embedded host, kafka://host:9092 or http://host:8600.",
)

Url = Annotated[str, _URL]
OptionalUrl = Annotated[str | None, _URL]
# Not from TURNFOLD_URL: a file should go to a shared log only when the user says so.
BorrowedUrl = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="Use this host, then forget the turns there."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Tenant = Annotated[str, typer.Option("--tenant", metavar="NAME", help="The conversation's tenant.")]
Budget = Annotated[
    int | None,
    typer.Option("--budget", metavar="TOKENS", help="The most input tokens a request may cost."),
]
Model = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME", help="The model whose window and count apply."),
]
Profile = Annotated[
    str | None,
    typer.Option("--profile", metavar="NAME", help="chat, agent, window, or a TOML file."),
]
Format = Annotated[
    FormatName | None,
    typer.Option("--format", help="The messages' format. Guessed from them if left out."),
]
System = Annotated[
    str | None,
    typer.Option("--system", metavar="TEXT", help="System text, in place of a body's."),
]
Tools = Annotated[
    str | None,
    typer.Option("--tools", metavar="FILE", help="Tool definitions, in place of a body's."),
]
TranscriptFile = Annotated[
    str,
    typer.Argument(metavar="FILE", help="JSONL, a JSON array or a request body; - reads stdin."),
]
Embedder = Annotated[
    str,
    typer.Option(
        "--embedder",
        envvar="TURNFOLD_EMBEDDER",
        metavar="MODEL",
        help="The embedding model, or none for BM25 alone. Kafka's workers have their own.",
    ),
]
Summariser = Annotated[
    str | None,
    typer.Option(
        "--summariser",
        envvar="TURNFOLD_SUMMARISER",
        metavar="NAME",
        help="extractive, openai:MODEL, anthropic:MODEL or package.module:name. "
        "Kafka's workers have their own.",
    ),
]
