"""`turnfold rejected`"""

import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from turnfold.cli import options
from turnfold.cli.terminal import print_json, printable, printable_lines, warn
from turnfold.schemas.errors import InvalidMessage, TurnfoldError

if TYPE_CHECKING:
    from turnfold.schemas.rejected import Rejected
    from turnfold.streams.kafka.address import Address


def rejected(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="As listed, such as turns/3/41."),
    ] = None,
    url: options.Url = options.DEFAULT_KAFKA_URL,
    tenant: Annotated[str | None, typer.Option(metavar="NAME", help="Only its events.")] = None,
    show: Annotated[bool, typer.Option("--show", help="Print one event as it was sent.")] = False,
    resend: Annotated[bool, typer.Option("--resend", help="Send the named events again.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="With --resend: every turn. Commands must be named.")
    ] = False,
    mended: Annotated[
        typer.FileBinaryRead | None,
        typer.Option(metavar="FILE", help="With --resend: send this in its place; - reads stdin."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Resend even to a conversation forgotten since.")
    ] = False,
    json: options.Json = False,
) -> None:
    """List the events that workers refused, with their reasons, and send them again."""
    if not url.lower().startswith("kafka://"):
        raise TurnfoldError(
            "only Kafka keeps rejected events, since the other hosts refuse them to their "
            "sender; give --url kafka://host:9092"
        )
    if (show or mended) and len(names or ()) != 1:
        raise typer.BadParameter("--show and --mended take one NAME")
    if show if resend else (everything or mended or force):
        raise typer.BadParameter("--all, --mended and --force go with --resend, and --show doesn't")
    if resend and bool(names) == everything:
        raise typer.BadParameter("--resend takes names or --all")
    from turnfold.streams.kafka.address import Address

    address = Address.parse(url)
    if not (show or resend):
        _list(list(_find(address, names, tenant, _row).values()), json)
        return
    found = list(_find(address, names, tenant, lambda rejection: rejection).values())
    if show:
        _print(found[0].value.raw if found[0].value else b"")
    else:
        outcomes = _resend(url, found, mended.read() if mended else None, everything, force)
        _report(outcomes, json)


def _find(
    address: "Address",
    names: list[str] | None,
    tenant: str | None,
    keep: Callable[["Rejected"], Any],
) -> dict[str, Any]:
    from turnfold.ops.rejected import conversation_of, read_rejections

    def pick(rejection: "Rejected") -> Any:
        if names and rejection.name not in names:
            return None
        key = conversation_of(rejection)
        return keep(rejection) if tenant in (None, key and key.tenant) else None

    found = read_rejections(address, pick)
    if unknown := [name for name in names or () if name not in found]:
        raise TurnfoldError(f"{unknown[0]} is not among the rejected; it may have expired")
    return found


def _row(rejection: "Rejected") -> dict[str, Any]:
    from turnfold.ops.rejected import conversation_of

    tenant, conversation = conversation_of(rejection) or (None, None)
    return {
        "name": rejection.name,
        "at": datetime.fromtimestamp(rejection.arrived, UTC).isoformat(timespec="seconds"),
        "tenant": tenant,
        "conversation": conversation,
        "reason": rejection.reason,
    }


def _list(rows: list[dict[str, Any]], json: bool) -> None:
    if json:
        print_json(rows)
    elif not rows:
        typer.echo("Nothing has been rejected.")
    else:
        for row in rows:
            name, at, tenant, conversation, reason = row.values()
            whose = "" if tenant is None else f"  {tenant[:80]!r} {conversation[:80]!r}"
            typer.echo(f"{name}  {at}{printable(whose)}\n    {printable(reason)}")


def _print(value: bytes) -> None:
    on_screen = sys.stdout.isatty()
    typer.echo(printable_lines(value.decode(errors="backslashreplace")) if on_screen else value)


def _resend(
    url: str, found: list["Rejected"], mended: bytes | None, only_turns: bool, force: bool
) -> dict[str, str | None]:
    """Why each was not applied, or None if it was."""
    from turnfold.cli.opening import open_to_operate
    from turnfold.ops.rejected import event_of, rejected_again, resend
    from turnfold.schemas.events import Event, TurnEvent
    from turnfold.streams.kafka.address import Address

    outcomes: dict[str, str | None] = {}
    sent: dict[str, tuple[Event, int]] = {}
    with open_to_operate(url) as client:
        for rejection in found:
            try:
                event = event_of(rejection, mended)
                if only_turns and not isinstance(event, TurnEvent):
                    raise InvalidMessage(f"a late `{event.type}` may undo newer events; name it")
                offset = resend(client.line, event, rejection.arrived, force=force)
            except InvalidMessage as error:
                outcomes[rejection.name] = str(error)
            else:
                outcomes[rejection.name], sent[rejection.name] = None, (event, offset)
    return outcomes | rejected_again(Address.parse(url), sent)


def _report(outcomes: dict[str, str | None], json: bool) -> None:
    if json:
        print_json([{"name": n, "applied": not why, "reason": why} for n, why in outcomes.items()])
    else:
        for name, why in outcomes.items():
            if why:
                warn(f"{name}: {why}")
        applied = list(outcomes.values()).count(None)
        typer.echo(f"Applied {applied:,} of {len(outcomes):,}.")
    raise typer.Exit(1 if any(outcomes.values()) else 0)
