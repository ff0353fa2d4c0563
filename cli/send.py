"""`turnfold send`"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnfold.cli import options, scope
from turnfold.cli.send_export import send_export
from turnfold.cli.terminal import print_json, printable, progress, warn
from turnfold.schemas.errors import InvalidMessage, Unavailable
from turnfold.workers.options import DEFAULT_EMBEDDER

if TYPE_CHECKING:
    from turnfold.client.conversation import Conversation
    from turnfold.client.turnfold import Turnfold


def send(
    file: options.TranscriptFile,
    conversation: Annotated[
        str | None,
        typer.Option(metavar="ID", help="By default, the file's name without its extension."),
    ] = None,
    url: options.Url = options.DEFAULT_URL,
    tenant: Annotated[
        str | None, typer.Option(metavar="NAME", help="An export's own, or else default.")
    ] = None,
    budget: options.Budget = None,
    model: options.Model = None,
    profile: options.Profile = None,
    format: options.Format = None,
    system: options.System = None,
    tools: options.Tools = None,
    summariser: options.Summariser = None,
    embedder: options.Embedder = DEFAULT_EMBEDDER,
    json: options.Json = False,
) -> None:
    """Append a transcript to a conversation, or take an export back.

    Turns that were sent before are passed over, so a file can be sent again when it has grown.
    """
    from turnfold.cli.opening import is_folder, open_client
    from turnfold.ops.exports import is_export
    from turnfold.ops.loading import load, prepare
    from turnfold.ops.transcripts import STDIN

    if is_export(file):
        if any(each is not None for each in (budget, model, profile, format, system, tools)):
            raise typer.BadParameter("an export has its own settings, so give none")
        send_export(file, url, conversation, tenant, json)
        return
    tenant = "default" if tenant is None else tenant
    if conversation is None and file == STDIN:
        raise InvalidMessage("stdin has no name to give the conversation; add --conversation")
    name = Path(file).stem if conversation is None else conversation
    transcript, settings = prepare(
        file, tools, budget=budget, model=model, profile=profile, format=format, system=system
    )
    sent, before, added = len(transcript.turns), None, None
    with open_client(url, embedder, summariser) as client:
        chat = client.conversation(name, tenant=tenant, **settings)
        # Sending needs only the log. It takes a worker to say which turns were new.
        with suppress(Unavailable):
            before = _turns(client, chat)
        with progress("Sending", sent) as advance:
            load(chat, transcript, advance)
        if before is not None:
            with suppress(Unavailable):
                added = _turns(client, chat) - before
        if is_folder(url):
            with progress("Summarising and indexing"):
                chat.settle()

    if added is None:
        warn("no worker answered; the turns are in the log, and wait there for one")
    if json:
        print_json({"tenant": tenant, "conversation": name, "sent": sent, "added": added})
    else:
        news = "" if added is None else f", {added:,} of them new"
        typer.echo(f"Sent {scope.several(sent, 'turn')} to {printable(name)}{news}.")


def _turns(client: "Turnfold", chat: "Conversation") -> int:
    from turnfold.ops.fleet import Fleet

    return Fleet(client.line).named(chat.key).outline().turns
