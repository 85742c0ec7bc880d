"""What an attribute means, when the reader worked it out from other tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Derived:
    """One summary of linked rows, such as the mean amount of an account's payments in the last 7 days.

    Attributes:
        route: the rows, in the user's terms, such as "payments" or "payments > devices".
        statistic: such as "count", "mean" or "latest"; "" for a column of the row itself.
        column: what is summarised, if anything: "amount", or "channel = web" for a category.
        window: such as "7 days" or "3 rows", if only the last rows count.
        since: under `--as-of`, the time of the latest row that was read in choosing to make it.
        source: the user's "table.column" behind it, or the table of which it counts the rows.
    """

    route: str
    statistic: str
    column: str | None = None
    window: str | None = None
    since: int | None = None
    source: str = ""

    @property
    def is_of_labels(self) -> bool:
        return not self.source and self.route != "moment"

    @property
    def phrase(self) -> str:
        words = " ".join(filter(None, (self.statistic, self.column)))
        return f"{words}, last {self.window}" if self.window else words

    @property
    def name(self) -> str:
        return f"{self.route}: {self.phrase}"
