"""Run the installed scikit-learn's own tests of trees, forests, AdaBoost and stacks on our classes.

A case counts if it fits one of our estimators, unless its source, or that of a helper it calls,
names something private. Any other arguments go to pytest.
"""

import functools
import inspect
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from sklearn import ensemble, tree

import truewood as tw
from truewood.threads import allowing

MODULES = {
    tree: ["test_tree", "test_monotonic_tree"],
    ensemble: ["test_forest", "test_weight_boosting", "test_stacking"],
}
SWAPPED = {tree: ["DecisionTree"], ensemble: ["RandomForest", "ExtraTrees", "AdaBoost", "Stacking"]}
PRIVATE = re.compile(r"\._[a-z]|__setstate__|__reduce__|__getstate__|mock\.|patch\b")
TARGET = 0.95


def is_public(function, seen=()):
    source = inspect.getsource(function)
    for name in set(re.findall(r"\w+", source)).difference(seen):
        used = function.__globals__.get(name)
        home = getattr(used, "__module__", None) or getattr(used, "__name__", "")
        is_innards = re.match(
            r"sklearn\.tree\._(tree|criterion|splitter|partitioner|utils)", str(home)
        )
        if is_innards or (name.startswith("_") and str(home).startswith("sklearn.ensemble._")):
            return False
        is_helper = (
            inspect.isfunction(used) and home == function.__module__ and used is not function
        )
        if is_helper and not is_public(inspect.unwrap(used), (*seen, name)):
            return False
    return not PRIVATE.search(source)


class Swap:
    def __init__(self):
        self.fits, self.outcomes, self.failures = 0, Counter(), {}
        for module, prefixes in SWAPPED.items():
            for name in (
                prefix + suffix for prefix in prefixes for suffix in ("Classifier", "Regressor")
            ):
                setattr(module, name, kind := getattr(tw, name))
                kind.fit = self.counted(kind.fit)

    def counted(self, fit):
        @functools.wraps(fit)
        def counting(*arguments, **settings):
            self.fits += 1
            return fit(*arguments, **settings)

        return counting

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        before, function = self.fits, inspect.unwrap(item.function)
        try:
            result = yield
        except pytest.skip.Exception:
            raise
        except BaseException as error:
            self.outcomes["failed" if is_public(function) else "private"] += 1
            if is_public(function):
                self.failures.setdefault(function.__name__, []).append(
                    " ".join(repr(error).split())
                )
            raise
        if self.fits > before:
            self.outcomes["passed" if is_public(function) else "private"] += 1
        return result


if __name__ == "__main__":
    files = [
        Path(m.__file__).with_name("tests") / f"{name}.py"
        for m, names in MODULES.items()
        for name in names
    ]
    quiet = ["-q", "--tb=no", "--disable-warnings", "-rN", "-p", "no:cacheprovider"]
    # As theirs do, n_jobs=None then means one thread. Some tests look at the call stack.
    with allowing(1):
        pytest.main([*map(str, files), *quiet, *sys.argv[1:]], [swap := Swap()])
    for name, errors in swap.failures.items():
        print(f"{name} ({len(errors)}): {errors[0]:.250}")
    passed, failed = swap.outcomes["passed"], swap.outcomes["failed"]
    print(
        f"{passed} of {passed + failed} public cases pass; {swap.outcomes['private']} are private."
    )
    sys.exit(passed < TARGET * (passed + failed) or not passed)
