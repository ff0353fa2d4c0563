"""`turnfold send` of what `turnfold export` wrote."""

from functools import partial
from itertools import chain, islice

import typer

from turnfold.cli import scope
from turnfold.cli.terminal import print_json, printable, progress
from turnfold.schemas.keys import Key


def send_export(
    file: str, url: str, conversation: str | None, tenant: str | None, json: bool
) -> None:
    from turnfold.cli.opening import open_to_operate
    from turnfold.ops.exports import read_exports
    from turnfold.ops.fleet import Fleet, attempt
    from turnfold.ops.importing import take_back

    exports = read_exports(file)
    # A new tenant is checked against the whole export before any of it is sent.
    opening = list(islice(exports, 2 if conversation else None if tenant else 1))
    if conversation and len(opening) > 1:
        raise typer.BadParameter("--conversation can't name the several that this export holds")
    if len({export.key.tenant for export in opening}) > 1:
        raise typer.BadParameter(
            "--tenant would put several tenants' conversations into one; export one tenant"
        )
    failures, rows = scope.Failures(), []
    with open_to_operate(url, create=True) as client, progress("Sending"):
        fleet = Fleet(client.line)
        for export in chain(opening, exports):
            key = Key(tenant or export.key.tenant, conversation or export.key.conversation)
            for taken in failures.sift([attempt(partial(take_back, export), fleet.named(key))]):
                rows.append(key._asdict() | {"sent": taken.turns, "added": taken.added})
                if not json:
                    sent, name = scope.several(taken.turns, "turn"), printable(key.conversation)
                    typer.echo(f"Sent {sent} to {name}, {taken.added:,} of them new.")
    if json:
        print_json({"conversations": rows, "failures": failures.listed})
    failures.exit()
