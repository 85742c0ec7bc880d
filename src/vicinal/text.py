"""Numbers, lists and users' own text, as people read them."""

import re
from collections.abc import Sequence

_MOST_NAMED = 5
# Control characters, and those that reverse the direction of what follows.
_OBEYED = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def figure(value: float | None) -> str:
    """Write a count in full, most other numbers to three places, and a dash for none."""
    if value is None:
        return "-"
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3g}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    """Join the first few names as a sentence would."""
    if len(names) > _MOST_NAMED:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _OBEYED.sub(lambda match: ascii(match[0])[1:-1], text)


def cell(value: object) -> str:
    """Write a label of any kind."""
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "-"
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
