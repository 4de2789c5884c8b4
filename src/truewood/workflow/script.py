"""The Python that `fit` prints after a search: the blend, with what `fit` did around it."""

import textwrap
from typing import Any

from truewood.search.auto import Auto

_LINE_LENGTH = 100


def _list_of(columns: list[str]) -> list[str]:
    """The lines that assign the names to `columns`. No name is broken across two lines."""
    # The repr of a name never holds a null character, so that can stand in for its spaces.
    names = " ".join(f"{name!r},".replace(" ", "\0") for name in columns)
    lines = textwrap.wrap(names, _LINE_LENGTH - 4, break_long_words=False, break_on_hyphens=False)
    return ["columns = [", *("    " + line.replace("\0", " ") for line in lines), "]"]


def _fitting(y: str, split_columns: dict[str, str | None]) -> list[str]:
    """The lines that fit the model, with the `groups` and `time` that the search respected."""
    named = {name: column for name, column in split_columns.items() if column is not None}
    lines = [f"model.fit(table, {y})"]
    if named:
        requests = ", ".join(f"{name}=True" for name in named)
        arguments = ", ".join(f"{name}=table[{column!r}]" for name, column in named.items())
        lines = [
            "import sklearn",
            "with sklearn.config_context(enable_metadata_routing=True):",
            "    for _, member in members:",
            f"        member.set_fit_request({requests})",
            f"    model.fit(table, {y}, {arguments})",
        ]
    for name in sorted(split_columns.keys() - named.keys()):
        lines.append(f"# The search also gave its members {name}=, which no one column holds.")
    return lines


def _usage(
    target: str | None, classes: list[Any], split_columns: dict[str, str | None]
) -> list[str]:
    """Comments that show how to fit the model."""
    y, notes = f"table[{target!r}]", []
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        y += ".rank('dense') - 1"
        notes = [
            "# The classes go by their positions, since scikit-learn refuses fractions as labels."
        ]
    code = [f"table = tw.read_table(path).drop_nulls({target!r})", *_fitting(y, split_columns)]
    comments = [line if line.startswith("#") else f"# {line}" for line in code]
    return ["# To fit it, read the table with the same hints as before:", *comments, *notes]


def script_of(auto: Auto, target: str | None, *, log_target: bool) -> str:
    """Python that makes the searched model as `model`, ready to be fitted on the whole table.

    Parameters
    ----------
    auto : Auto
        The fitted search, which saw only the columns in use.
    target : str or None
        The name of the column to predict.
    log_target : bool
        Whether the search saw log(1 + target).
    """
    imports = [
        "from sklearn.pipeline import make_pipeline",
        "from sklearn.preprocessing import FunctionTransformer",
    ]
    steps = [
        *_list_of(auto.schema.names),
        "model = make_pipeline(FunctionTransformer(itemgetter(columns)), model)",
    ]
    if log_target:
        imports += ["import numpy as np", "from sklearn.compose import TransformedTargetRegressor"]
        steps += ["model = TransformedTargetRegressor(model, func=np.log1p, inverse_func=np.expm1)"]
    opening = ["from operator import itemgetter", "", *imports]
    classes = auto.classes_.tolist() if hasattr(auto, "classes_") else []
    usage = _usage(target, classes, getattr(auto, "split_columns_", {}))
    return "\n".join([*opening, auto.script().rstrip(), *steps, "", *usage, ""])
