"""Fast tree ensembles for raw tables, with a verdict on whether they beat guessing."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from truewood.errors import InputError as InputError
    from truewood.estimators.forest import ExtraTreesClassifier as ExtraTreesClassifier
    from truewood.estimators.forest import ExtraTreesRegressor as ExtraTreesRegressor
    from truewood.estimators.forest import RandomForestClassifier as RandomForestClassifier
    from truewood.estimators.forest import RandomForestRegressor as RandomForestRegressor
    from truewood.estimators.tree import DecisionTreeClassifier as DecisionTreeClassifier
    from truewood.estimators.tree import DecisionTreeRegressor as DecisionTreeRegressor
    from truewood.tables.reading import read_table as read_table
    from truewood.workflow.fitting import fit as fit
    from truewood.workflow.model import Model as Model
    from truewood.workflow.saving import load as load
    from truewood.workflow.saving import save as save

__version__ = "0.1.0"

# Imported on first use, so that `truewood --help` waits for neither Numba nor scikit-learn.
_HOMES = {
    "DecisionTreeClassifier": "estimators.tree",
    "DecisionTreeRegressor": "estimators.tree",
    "ExtraTreesClassifier": "estimators.forest",
    "ExtraTreesRegressor": "estimators.forest",
    "InputError": "errors",
    "Model": "workflow.model",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "fit": "workflow.fitting",
    "load": "workflow.saving",
    "read_table": "tables.reading",
    "save": "workflow.saving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'truewood' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"truewood.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
