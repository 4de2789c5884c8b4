"""Something about a table that its user should know."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """`kind` is a fixed word for programs; `message` is a sentence for people.

    `other_score` is the score with a leak left in, or on the other kind of split. A finding
    `is_serious` if ignoring it would have made the headline wrong.
    """

    kind: str
    columns: list[str]
    message: str
    other_score: float | None = None
    is_serious: bool = False
