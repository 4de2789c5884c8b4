"""Fast tree ensembles for raw tables, with a verdict on whether they beat guessing."""

# These refuse to be imported once the main thread has ended. scikit-learn needs them, and may be
# first imported later than that: by a thread that is still running, or by an atexit handler.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
import gc
import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from truewood.errors import InputError as InputError
    from truewood.estimators.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from truewood.estimators.adaboost import AdaBoostRegressor as AdaBoostRegressor
    from truewood.estimators.boosting import (
        GradientBoostingClassifier as GradientBoostingClassifier,
    )
    from truewood.estimators.boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from truewood.estimators.forest import ExtraTreesClassifier as ExtraTreesClassifier
    from truewood.estimators.forest import ExtraTreesRegressor as ExtraTreesRegressor
    from truewood.estimators.forest import RandomForestClassifier as RandomForestClassifier
    from truewood.estimators.forest import RandomForestRegressor as RandomForestRegressor
    from truewood.estimators.linear import LinearClassifier as LinearClassifier
    from truewood.estimators.linear import LinearRegressor as LinearRegressor
    from truewood.estimators.network import NetworkClassifier as NetworkClassifier
    from truewood.estimators.network import NetworkRegressor as NetworkRegressor
    from truewood.estimators.seed_average import SeedAverageClassifier as SeedAverageClassifier
    from truewood.estimators.seed_average import SeedAverageRegressor as SeedAverageRegressor
    from truewood.estimators.stacking import StackingClassifier as StackingClassifier
    from truewood.estimators.stacking import StackingRegressor as StackingRegressor
    from truewood.estimators.tree import DecisionTreeClassifier as DecisionTreeClassifier
    from truewood.estimators.tree import DecisionTreeRegressor as DecisionTreeRegressor
    from truewood.evaluation.comparing import compare as compare
    from truewood.evaluation.comparison import Comparison as Comparison
    from truewood.evaluation.seed_study import seed_study as seed_study
    from truewood.evaluation.split_study import split_study as split_study
    from truewood.reading.typed import read_table as read_table
    from truewood.search.auto import AutoClassifier as AutoClassifier
    from truewood.search.auto import AutoRegressor as AutoRegressor
    from truewood.search.tuning import tune as tune
    from truewood.workflow.fitting import fit as fit
    from truewood.workflow.looking import diagnose as diagnose
    from truewood.workflow.looking import draw_stages as draw_stages
    from truewood.workflow.looking import draw_tree as draw_tree
    from truewood.workflow.looking import explain as explain
    from truewood.workflow.looking import importance as importance
    from truewood.workflow.looking import partial_dependence as partial_dependence
    from truewood.workflow.looking import score_by_trees as score_by_trees
    from truewood.workflow.looking import tree_text as tree_text
    from truewood.workflow.model import Model as Model
    from truewood.workflow.saving import load as load
    from truewood.workflow.saving import save as save
    from truewood.workflow.saving import to_onnx as to_onnx

__version__ = "0.4.0"

# Read now, since `threads` may not be imported until a local Dask cluster has changed it.
_OMP_NUM_THREADS_AT_IMPORT = os.environ.get("OMP_NUM_THREADS", "")

# Imported on first use, so that `truewood --help` waits for neither Numba nor scikit-learn.
_HOMES = {
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostRegressor": "estimators.adaboost",
    "Comparison": "evaluation.comparison",
    "DecisionTreeClassifier": "estimators.tree",
    "DecisionTreeRegressor": "estimators.tree",
    "ExtraTreesClassifier": "estimators.forest",
    "ExtraTreesRegressor": "estimators.forest",
    "GradientBoostingClassifier": "estimators.boosting",
    "GradientBoostingRegressor": "estimators.boosting",
    "InputError": "errors",
    "LinearClassifier": "estimators.linear",
    "LinearRegressor": "estimators.linear",
    "Model": "workflow.model",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "SeedAverageClassifier": "estimators.seed_average",
    "SeedAverageRegressor": "estimators.seed_average",
    "StackingClassifier": "estimators.stacking",
    "StackingRegressor": "estimators.stacking",
    "compare": "evaluation.comparing",
    "diagnose": "workflow.looking",
    "draw_stages": "workflow.looking",
    "draw_tree": "workflow.looking",
    "explain": "workflow.looking",
    "importance": "workflow.looking",
    "partial_dependence": "workflow.looking",
    "score_by_trees": "workflow.looking",
    "tree_text": "workflow.looking",
    "NetworkClassifier": "estimators.network",
    "NetworkRegressor": "estimators.network",
    "AutoClassifier": "search.auto",
    "AutoRegressor": "search.auto",
    "tune": "search.tuning",
    "to_onnx": "workflow.saving",
    "fit": "workflow.fitting",
    "load": "workflow.saving",
    "read_table": "reading.typed",
    "save": "workflow.saving",
    "seed_study": "evaluation.seed_study",
    "split_study": "evaluation.split_study",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'truewood' has no attribute {name!r}")
    # Imports leave many objects and no garbage, so collecting meanwhile only slows them.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        value = globals()[name] = getattr(importlib.import_module(f"truewood.{_HOMES[name]}"), name)
    finally:
        if was_collecting:
            gc.enable()
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
