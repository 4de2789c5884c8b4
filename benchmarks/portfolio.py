"""Learn the automatic search's portfolio, on half of the real tables.

Random ideas are tried on every table. The portfolio then grows by whichever idea most lowers the
held-out loss of its blend, for the time that the idea takes.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from tables import halves
from threadpoolctl import threadpool_limits

from truewood.clock import Deadline
from truewood.resampling.data import Data, Split
from truewood.resampling.metrics import METRICS
from truewood.resampling.runner import outputs_of, side_by_side
from truewood.search import families
from truewood.search.blending import blend_of, loss_of
from truewood.search.families import FAMILIES, Idea, at_random
from truewood.search.trials import Bench, Trial
from truewood.tables.frames import as_table

IDEAS, SIZE, MOST_ROWS = 56, 14, 20_000
OPENING = [
    # Near the default's larger tree, which is a safe first answer on any table.
    Idea(
        "boosting",
        {
            "max_leaf_nodes": 64,
            "min_samples_leaf": 3,
            "subsample": 0.5,
            "max_features": 1.0,
            "l2_regularization": 1.0,
        },
    ),
    Idea("linear", {}),
]


def tried(problem, ideas):
    """A function that gives the held-out loss of some ideas' blend; and each idea's seconds."""
    rows = np.arange(min(len(problem.y), MOST_ROWS))
    classes = 0 if problem.regression else int(problem.y.max()) + 1
    data = Data(as_table(problem.frame), problem.y, classes)
    metric = METRICS["log_loss" if classes else "rmse"]
    split, held = Split(rows[rows % 5 < 3], rows[rows % 5 == 3]), data.take(rows[rows % 5 == 4])
    attempt = partial(Bench([split], metric, 0).attempt, Deadline(None), np.inf)
    attempts = side_by_side(attempt, [(at, idea, 0) for at, idea in enumerate(ideas)], data, None)
    tested = data.take(split.test)
    trials = [
        Trial(at, idea, [], own.outputs, loss_of(metric, tested, own.outputs))
        for at, (idea, own) in enumerate(zip(ideas, attempts, strict=True))
    ]
    later = [outputs_of(own.model, held.X, data.method, classes) for own in attempts]
    return partial(blend_loss, metric, tested, held, trials, later), [
        own.seconds for own in attempts
    ]


def blend_loss(metric, tested, held, trials, later, chosen):
    blend = blend_of([trials[at] for at in chosen], metric, tested)
    return loss_of(metric, held, sum(share * later[trial.number] for share, trial in blend))


def learn(ideas, judges, seconds):
    costs, chosen = np.exp(np.log(seconds / seconds[:, :1]).mean(axis=0)), [0]

    def loss(numbers):
        return np.mean([np.log(judge(numbers)) for judge in judges])

    while len(chosen) < SIZE:
        before, rest = loss(chosen), [at for at in range(len(ideas)) if at not in chosen]
        gains = [(before - loss([*chosen, at])) / np.sqrt(costs[at]) for at in rest]
        chosen.append(rest[np.argmax(gains)])
        print(
            f"{loss(chosen) - loss([0]):+.4f} at {costs[chosen[-1]]:.1f}x",
            ideas[chosen[-1]],
            flush=True,
        )
    # A linear model costs little, and is what a small or a simple table needs.
    return [ideas[at] for at in dict.fromkeys([*chosen[:5], 1, *chosen[5:]])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, required=True)
    random = np.random.default_rng(0)
    ideas = OPENING + [at_random(list(FAMILIES)[:-1], random) for _ in range(IDEAS)]
    with threadpool_limits(1):
        found = [tried(load(), ideas) for load in halves(parser.parse_args().tables)[0].values()]
    portfolio = learn(ideas, [judge for judge, _ in found], np.array([own for _, own in found]))
    lines = ",\n".join(f"  {json.dumps(idea)}" for idea in portfolio)
    Path(families.__file__).with_name("portfolio.json").write_text(f"[\n{lines}\n]\n")
