"""What a command says when the extra that it runs on is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from turnfold.schemas.errors import TurnfoldError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Goes around the imports."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise TurnfoldError(
            f"this command needs the `{extra}` extra ({error.name} is missing); in turnfold's "
            f"checkout, run: pip install '.[{extra}]'"
        ) from None
