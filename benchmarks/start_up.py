"""Whole scripts, beside one that imports scikit-learn and fits its forest on the digits."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from measuring import best_times, print_table

SCRIPT = """
from sklearn.datasets import load_digits
from {} import RandomForestClassifier
RandomForestClassifier().fit(*load_digits(return_X_y=True))
"""

with tempfile.TemporaryDirectory() as cache:

    def job(*arguments):
        settings = {"env": {**os.environ, "NUMBA_CACHE_DIR": cache}, "capture_output": True}
        return partial(subprocess.run, [sys.executable, *arguments], check=True, **settings)

    ours = job("-c", SCRIPT.format("truewood"))
    times = best_times({"the first run ever": ours}, 1) | best_times(
        {
            "later runs": ours,
            "truewood --help": job("-m", "truewood", "--help"),
            "scikit-learn": job("-c", SCRIPT.format("sklearn.ensemble")),
        }
    )
print_table(
    "Start-up",
    {name: {"s": own, "multiple": own / times["scikit-learn"]} for name, own in times.items()},
)
