"""What a command says when the extra that it runs on is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from turnfold.schemas.errors import TurnfoldError, needs_extra


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Goes around the imports."""
    try:
        yield
    except ModuleNotFoundError as error:
        reason = f"{error.name} is missing, so this command {needs_extra(extra)}"
        raise TurnfoldError(reason) from None
