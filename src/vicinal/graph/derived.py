"""What an attribute means, when the reader worked it out from other tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Derived:
    """One summary of linked rows, such as the mean amount of an account's payments in the last 7 days.

    Attributes:
        route: the rows, in the user's terms, such as "payments".
        statistic: such as "count", "mean" or "latest".
        column: the user's column that is summarised, if any.
        window: such as "7 days", if only recent rows count.
        since: under `--as-of`, the time of the latest row that was read in choosing to make it.
    """

    route: str
    statistic: str
    column: str | None = None
    window: str | None = None
    since: int | None = None
