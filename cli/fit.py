"""`turnfold fit`"""

from dataclasses import asdict
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from turnfold.cli import options
from turnfold.cli.terminal import console, print_json, progress, warn
from turnfold.workers.options import DEFAULT_EMBEDDER, NO_EMBEDDER

if TYPE_CHECKING:
    from turnfold.client.context import Context
    from turnfold.client.conversation import Conversation
    from turnfold.ops.transcripts import Transcript


def fit(
    file: options.TranscriptFile,
    budget: options.Budget = None,
    model: options.Model = None,
    profile: options.Profile = None,
    format: options.Format = None,
    system: options.System = None,
    tools: options.Tools = None,
    query: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Recall what this question needs, without adding it."),
    ] = None,
    ledger: Annotated[bool, typer.Option("--ledger", help="Print the ledger on stderr.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print the ledger as JSON too.")] = False,
    summariser: options.Summariser = None,
    embedder: options.Embedder = DEFAULT_EMBEDDER,
    url: options.BorrowedUrl = None,
) -> None:
    """Fit a transcript into a budget and print the request as JSON.

    Nothing is kept.
    """
    from turnfold.cli.opening import open_client
    from turnfold.cli.views import ledger_view
    from turnfold.ops.loading import prepare, throwaway

    transcript, settings = prepare(
        file, tools, budget=budget, model=model, profile=profile, format=format, system=system
    )
    if url is not None:
        with open_client(url, embedder, summariser) as client, throwaway(client, settings) as chat:
            context = _settled(_loaded(chat, transcript), query)
    else:
        with TemporaryDirectory(prefix="turnfold-") as folder:
            with open_client(folder, NO_EMBEDDER, summariser) as client:
                chat = _loaded(client.conversation("fit", **settings), transcript)
                context = _settled(chat, query)
            # The model takes seconds to load, so it waits until a request has missed it.
            missed = any(reason.startswith("embedding:") for reason in context.degraded)
            if missed and embedder != NO_EMBEDDER:
                with open_client(folder, embedder, summariser) as client:
                    context = _settled(client.conversation("fit"), query)

    if ledger and json:
        print_json({"ledger": asdict(context.ledger), "degraded": context.degraded}, stderr=True)
    else:
        if ledger:
            console(stderr=True).print(ledger_view(context.ledger))
        for reason in context.degraded:
            warn(reason)
    print_json(context.request)


def _loaded(chat: "Conversation", transcript: "Transcript") -> "Conversation":
    from turnfold.ops.loading import load

    with progress("Reading", len(transcript.turns)) as advance:
        load(chat, transcript, advance)
    return chat


def _settled(chat: "Conversation", query: str | None) -> "Context":
    from turnfold.client.conversation import SETTLE_TIMEOUT

    with progress("Summarising and indexing"):
        chat.settle()
        return chat.context(query=query, wait=SETTLE_TIMEOUT)
