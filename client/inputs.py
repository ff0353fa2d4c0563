"""Checking what callers hand over, and making events of it that share none of their objects."""

import json
import math
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, TypeGuard

from pydantic import BaseModel, PositiveInt, TypeAdapter, ValidationError

from turnfold.schemas.codec import JsonObject, check_depth, loads
from turnfold.schemas.errors import InvalidMessage
from turnfold.schemas.events import Event, Format, Usage, check_size, encode_event, validate_event
from turnfold.schemas.formats import parse_usage
from turnfold.schemas.keys import Key

Moment = datetime | str | float

_MOMENT = TypeAdapter(datetime)
_POSITIVE = TypeAdapter(PositiveInt)
# A lock refuses an infinite timeout, and on Windows one of over 49 days.
_LONGEST_WAIT = 30 * 86_400.0


def plain(value: object, field: str) -> Any:
    """A deep copy in JSON's types."""
    # An event holds it up to two levels down, and a worker measures the whole event.
    check_depth([[value]], field)
    try:
        data = _encode(value).encode("utf-8", "backslashreplace")
    except (TypeError, ValueError) as error:
        raise InvalidMessage(f"{field}: {error}") from None
    # The rest of an event is small, and this leaves it room under the limit.
    check_size(data, spare=8_192)
    return loads(data)


def event(key: Key, type: str, id: object = None, **fields: object) -> Event:
    if isinstance(id, int | uuid.UUID):
        id = str(id)
    head = {"type": type, "tenant": key.tenant, "conversation": key.conversation}
    made = validate_event({**head, "id": uuid.uuid4().hex if id is None else id, **fields})
    if type != "turn":  # `plain` has measured a turn's message.
        check_size(encode_event(made))
    return made


def turn_fields(message: Any, format: Format, id: object, at: Moment | None) -> JsonObject:
    if not isinstance(message, dict):
        raise InvalidMessage('message: must be an object such as {"role": "user", "content": "Hi"}')
    if format == "openai-chat":
        id = message.get("id") if id is None else id
        at = message.get("created_at") if at is None else at
    return {
        "id": id,
        "at": None if at is None else _moment(at),
        "message": message,
        "format": format,
    }


def unwrap(reply: Any) -> tuple[list[Any], Any]:
    """The messages and usage of a provider's whole reply; anything else is one message."""
    match reply:
        case {"object": "chat.completion", "choices": [{"message": message}, *_]}:
            return [message], reply.get("usage")
        case {"object": "response", "output": list(items)}:
            return items, reply.get("usage")
        case {"type": "message", "role": role, "content": content, "model": _}:
            return [{"role": role, "content": content}], reply.get("usage")
    return [reply], None


def usage_of(usage: object) -> Usage | None:
    return None if usage is None else parse_usage(plain(usage, "usage"))


def texts(items: object, field: str) -> tuple[str, ...]:
    """One text or several. An item that isn't text is shown as JSON."""
    given = plain(list(items) if _is_several(items) else [items], field)
    shown = (item if isinstance(item, str) else _encode(item) for item in given)
    return tuple(each for each in shown if each.strip())


def text(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise _wrong_type(value, field, "text")
    return value


def listed(value: object, field: str, hint: str = "") -> list[Any]:
    if not _is_several(value):
        raise _wrong_type(value, field, "a list", hint)
    return list(value)


def seconds(value: float, field: str) -> float:
    try:
        if math.isnan(value):
            raise InvalidMessage(f"{field}: must be a number of seconds, not NaN")
    except TypeError:
        raise _wrong_type(value, field, "a number of seconds") from None
    return min(float(value), _LONGEST_WAIT)


def positive(value: object, field: str) -> int:
    try:
        return _POSITIVE.validate_python(value)
    except ValidationError as error:
        raise InvalidMessage.of(error, field) from None


def offset(receipt: object, field: str) -> int:
    found = getattr(receipt, "offset", receipt)
    if not isinstance(found, int):
        raise _wrong_type(receipt, field, "a receipt or its offset")
    return found


def _is_several(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | BaseModel)


def _wrong_type(value: object, field: str, wanted: str, hint: str = "") -> InvalidMessage:
    """Names the type and not the value, because errors end up in logs."""
    given = "None" if value is None else type(value).__name__
    return InvalidMessage(f"{field}: must be {wanted}, not {given}{hint and '; '}{hint}")


def _moment(at: Moment) -> datetime:
    """A naive datetime is local time, as Python has it. Text without a zone is UTC."""
    if isinstance(at, datetime):
        return at.astimezone(UTC)
    try:
        moment = _MOMENT.validate_python(at)
    except ValidationError as error:
        raise InvalidMessage.of(error, "at (or created_at)") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _as_json(value: object) -> object:
    if isinstance(value, BaseModel):
        # SDKs name the fields that are theirs alone, such as a parsed output.
        own = getattr(value, "__api_exclude__", None)
        return value.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude=own, warnings=False
        )
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"holds a {type(value).__name__}, which JSON can't")


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_json
).encode
