"""`turnfold export`"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from turnfold.cli import options, scope
from turnfold.cli.terminal import progress

if TYPE_CHECKING:
    from turnfold.ops.fleet import Remote


def export(
    conversations: scope.Conversations = None,
    url: options.Url = options.DEFAULT_URL,
    tenant: scope.Tenant = None,
    everything: scope.Everything = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, stdout.")
    ] = None,
    messages: Annotated[
        bool, typer.Option("--messages", help="Only one conversation's messages, one a line.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="It prints JSONL in any case.")] = False,
) -> None:
    """Write conversations as JSONL, which `send` takes back.

    It holds each transcript, with its settings and pins, and the facts and summaries.
    """
    from turnfold.cli.opening import open_to_operate
    from turnfold.ops import exports
    from turnfold.ops.fleet import each

    def lines_of(remote: "Remote") -> Iterable[bytes]:
        return exports.plain_messages(remote) if messages else exports.export(remote).lines()

    scope.check_scope(conversations, tenant, everything)
    if messages and len(conversations or ()) != 1:
        raise typer.BadParameter("--messages is for one conversation")
    if output and output.exists() and not output.is_file():
        raise typer.BadParameter("--output must be a plain file; for anything else, use stdout")
    failures = scope.Failures()
    with open_to_operate(url) as client:
        remotes = scope.select(client, conversations, tenant)
        with (
            _replacing(output.resolve()) if output else nullcontext(sys.stdout.buffer) as stream,
            progress("Exporting", len(remotes)) as advance,
        ):
            # One at a time, so that the same conversations always come in the same order.
            for lines in failures.sift(each(remotes, lines_of, 1), advance):
                stream.writelines(line + b"\n" for line in lines)
            stream.flush()
            if failures.listed:
                failures.exit()


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """An export that fails stays under another name, so it never costs the last good one."""
    unfinished = path.with_name(f"{path.name}.partial")
    unfinished.unlink(missing_ok=True)
    unfinished.touch(mode=0o600)
    with unfinished.open("wb") as stream:
        yield stream
        os.fsync(stream.fileno())
    unfinished.replace(path)
