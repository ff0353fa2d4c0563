"""Every error that turnfold raises on purpose."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class TurnfoldError(Exception):
    """The parent of all the others."""


class InvalidMessage(TurnfoldError, ValueError):
    """A message, event or setting can never be accepted, so retrying it is pointless."""

    @classmethod
    def of(cls, error: "ValidationError", within: str = "") -> "InvalidMessage":
        """Name the fields at fault. Their values stay out, because errors end up in logs."""
        faults = []
        for fault in error.errors(include_input=False)[:3]:
            field = ".".join(str(part) for part in (within, *fault["loc"]) if part != "")
            reason = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{field}: {reason}" if field else reason)
        return cls("; ".join(faults))


class Unavailable(TurnfoldError):
    """The log or the workers did not answer. After a write, its outcome is unknown."""


class NewerFormat(Unavailable):
    """A later release wrote this. Nothing is wrong with it, so it must not be passed over."""


class BudgetExceeded(TurnfoldError):
    """System text, tools, pins and the newest user turn are never cut, and they don't fit."""

    def __init__(self, budget: int, needed: int, slices: dict[str, int]) -> None:
        super().__init__(budget, needed, slices)
        self.budget = budget
        self.needed = needed
        self.slices = slices

    def __str__(self) -> str:
        shares = ", ".join(f"{name} {tokens:,}" for name, tokens in self.slices.items() if tokens)
        return (
            f"what can't be cut needs {self.needed:,} tokens ({shares}) but the budget is "
            f"{self.budget:,}; raise the budget, or shorten the largest of these"
        )


def needs_extra(extra: str) -> str:
    return f"needs the `{extra}` extra; in turnfold's checkout, run: pip install '.[{extra}]'"
