"""What a column's name hints at. A hint lowers the bar for evidence from the rows, or raises it."""

import re

KEYS = frozenset(
    [
        "id",
        "ids",
        "uuid",
        "guid",
        "key",
        "identifier",
        "index",
        "idx",
        "unnamed",
        "row",
        "rownames",
        "serial",
    ]
)
ENTITIES = frozenset(
    [
        "account",
        "applicant",
        "borrower",
        "card",
        "client",
        "customer",
        "device",
        "driver",
        "employee",
        "household",
        "listing",
        "machine",
        "member",
        "participant",
        "patient",
        "person",
        "player",
        "policy",
        "respondent",
        "session",
        "speaker",
        "student",
        "subject",
        "user",
        "vehicle",
        "visitor",
    ]
)
_LABELS = frozenset(["name", "no", "nr", "num", "number", "code", "ref", "hash", "email"])
CATEGORIES = frozenset(
    [
        "area",
        "brand",
        "category",
        "channel",
        "city",
        "class",
        "country",
        "county",
        "department",
        "desc",
        "description",
        "district",
        "genre",
        "group",
        "industry",
        "kind",
        "level",
        "make",
        "model",
        "neighborhood",
        "neighbourhood",
        "occupation",
        "postcode",
        "postal",
        "product",
        "province",
        "region",
        "segment",
        "series",
        "state",
        "status",
        "town",
        "type",
        "zip",
        "zipcode",
        "zone",
    ]
)
TIMES = frozenset(
    [
        "date",
        "datetime",
        "day",
        "epoch",
        "period",
        "t",
        "time",
        "timestamp",
        "ts",
        "week",
        "month",
        "year",
        "yr",
        "step",
    ]
)
PREDICTIONS = frozenset(
    [
        "pred",
        "predicted",
        "prediction",
        "predictions",
        "prob",
        "proba",
        "probabilities",
        "probability",
        "yhat",
    ]
)
PLANS = frozenset(["due", "estimated", "expected", "planned", "promised", "sched", "scheduled"])
_ENDS_IN_ID = re.compile(
    r"([ao]id|[lq]uid|acid|bid|hybrid|grid|[hl][ui][mp]id|valid|solid|^mid|rapid|rigid|covid)$"
)
"""Ordinary words, such as `prepaid` and `valid`, as against `salesid`."""


def words(name: str) -> set[str]:
    """`customerID`, `Customer id` and `customer_id` all give the same two."""
    return {
        word.lower() for word in re.findall(r"ID(?=[a-z]{2})|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    }


def marks(name: str) -> tuple[str, ...]:
    """What `words` leaves out of a name: its numbers, and its words in other alphabets."""
    return tuple(re.findall(r"[^\W_A-Za-z]+", name))


def names_entity(name: str) -> bool:
    """`customer`, `patient_no` or `userID`, but not `customer_age`."""
    own = words(name)
    return (bool(own & ENTITIES) and own <= ENTITIES | KEYS | _LABELS) or name.lower().removesuffix(
        "id"
    ) in ENTITIES


def names_key(name: str) -> bool:
    """Whether the values would be labels of rows or of things, and not amounts."""
    own = words(name)
    if not own:
        # `#` heads a key, but `価格` or `3` may head anything.
        return not marks(name)
    is_run_together = any(word.endswith("id") and not _ENDS_IN_ID.search(word) for word in own)
    return (
        bool(own & (KEYS - {"index", "row"}))
        or own <= KEYS
        or is_run_together
        or names_entity(name)
    )
