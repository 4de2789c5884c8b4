"""Models described in TOML. docs/comparing.md gives the format."""

import functools
import inspect
import tomllib
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

import truewood
from truewood.errors import InputError, listing, suggestion
from truewood.estimators.base import Estimator
from truewood.estimators.terms import TermEncoder
from truewood.files import FilePath


@functools.cache
def _scikit_learns(suffix: str) -> dict[str, type]:
    return dict(all_estimators(suffix.lower()))


def _kind_named(name: str, suffix: str) -> type:
    """Ours if we have it, unless `name` says sklearn. No other module is ever imported."""
    package, last = name.partition(".")[0] if "." in name else "", name.rpartition(".")[2]
    ours = [full for full in truewood.__all__ if full.endswith(suffix)]
    for full in last, last + suffix:
        if package in ("", "truewood") and full in ours:
            return getattr(truewood, full)
        if package in ("", "sklearn") and full in _scikit_learns(suffix):
            return _scikit_learns(suffix)[full]
    hint = suggestion(
        last, [*(full.removesuffix(suffix) for full in ours), *_scikit_learns(suffix)]
    )
    raise InputError(f"{name!r} is not a {suffix.lower()} of truewood or scikit-learn. {hint}")


def _setting(name: str, value: Any, suffix: str, *, raw: bool) -> Any:
    if name == "estimators" and isinstance(value, dict):
        return [(member, _estimator(table, suffix, raw=raw)) for member, table in value.items()]
    if isinstance(value, dict) and "model" in value:
        return _estimator(value, suffix, raw=raw and name != "final_estimator")
    return None if value == "None" else value


def _estimator(table: Any, suffix: str, *, raw: bool) -> Any:
    """`raw` says that the estimator will be given the table as it was read."""
    if not (isinstance(table, dict) and isinstance(table.get("model"), str)):
        raise InputError(
            'each model needs a table of its own, with a line such as model = "RandomForest".'
        )
    kind = _kind_named(table["model"], suffix)
    is_ours, known = issubclass(kind, Estimator), list(inspect.signature(kind).parameters)
    if unknown := [name for name in table if name not in (*known, "model")]:
        raise InputError(
            f"{kind.__name__} has no parameter {listing(unknown)}. {suggestion(unknown[0], known)}"
        )
    settings = {
        n: _setting(n, v, suffix, raw=raw and is_ours) for n, v in table.items() if n != "model"
    }
    try:
        estimator = kind(**settings)
    except TypeError as error:
        raise InputError(f"{error}.") from None
    return (
        make_pipeline(TermEncoder(for_classes=suffix == "Classifier"), estimator)
        if raw and not is_ours
        else estimator
    )


def read_model_list(path: FilePath) -> dict[str, Any]:
    """Each model's table, by name."""
    try:
        return tomllib.loads(Path(path).read_bytes().decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None


def build_models(tables: dict[str, Any], *, for_classes: bool) -> dict[str, Any]:
    """The estimators that a list of models describes."""
    models = {}
    for name, table in tables.items():
        try:
            models[name] = _estimator(table, "Classifier" if for_classes else "Regressor", raw=True)
        except InputError as error:
            raise InputError(f"In the model {name!r}: {error}") from None
    return models
