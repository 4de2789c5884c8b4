"""Metrics, designs and intervals."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import truewood as tw
from truewood.resampling import designs
from truewood.resampling.data import Data
from truewood.resampling.metrics import METRICS, Answers


@pytest.mark.parametrize("classes", [2, 4])
def test_class_metrics_equal_scikit_learns(random, classes):
    truth, shares = random.integers(0, classes, 200), random.dirichlet(np.ones(classes), 200)
    answers, average = (
        Answers(truth, shares.argmax(axis=1), shares),
        "binary" if classes == 2 else "macro",
    )
    ranked = shares[:, 1] if classes == 2 else shares
    expected = {
        "accuracy": metrics.accuracy_score(*answers[:2]),
        "balanced_accuracy": metrics.balanced_accuracy_score(*answers[:2]),
        "precision": metrics.precision_score(*answers[:2], average=average),
        "recall": metrics.recall_score(*answers[:2], average=average),
        "f1": metrics.f1_score(*answers[:2], average=average),
        "auc": metrics.roc_auc_score(truth, ranked, multi_class="ovr"),
        "log_loss": metrics.log_loss(truth, shares),
        "brier": metrics.brier_score_loss(truth, ranked),
    }
    assert {name: METRICS[name].score(answers) for name in expected} == pytest.approx(expected)


def test_number_metrics_equal_scikit_learns_at_any_scale(random):
    truth, predicted = random.lognormal(size=(2, 200))
    expected = {
        "rmse": metrics.root_mean_squared_error(truth, predicted),
        "mae": metrics.mean_absolute_error(truth, predicted),
        "rmsle": metrics.root_mean_squared_log_error(truth, predicted),
        "r2": metrics.r2_score(truth, predicted),
    }
    answers = Answers(truth, predicted, np.empty((200, 0)))
    assert {name: METRICS[name].score(answers) for name in expected} == pytest.approx(expected)
    for scale in 1e-200, 1e200:
        scaled = Answers(truth * scale, predicted * scale, answers.shares)
        assert METRICS["rmse"].score(scaled) / scale == pytest.approx(expected["rmse"])


def test_the_interval_is_the_corrected_t_interval_plus_the_class_share_term():
    X, y = load_breast_cancer(return_X_y=True)
    design = designs.folded(Data(X, y, 2), seed=0)
    comparison = tw.compare({"bayes": GaussianNB()}, X, y)
    scores = -cross_val_score(GaussianNB(), X, y, cv=design.splits, scoring="neg_brier_score")
    losses = np.empty(len(y))
    for train, test in design.splits[:5]:
        losses[test] = (
            GaussianNB().fit(X[train], y[train]).predict_proba(X[test])[:, 1] - y[test]
        ) ** 2
    hidden = sum(
        np.mean(y == c) * (losses[y == c].mean() - losses.mean()) ** 2 for c in (0, 1)
    ) / len(y)
    error = np.sqrt((1 / 25 + 1 / 4) * scores.var(ddof=1) + hidden)
    np.testing.assert_allclose(comparison.scores.filter(model="bayes")["score"], scores)
    assert comparison.estimate("bayes") == pytest.approx((scores.mean(), error, 24), rel=1e-3)
    assert comparison.estimate("bayes").reach == pytest.approx(
        stats.t.ppf(0.975, 24) * error, rel=1e-3
    )
    forwards, backwards = (
        comparison.verdict("bayes", "baseline"),
        comparison.verdict("baseline", "bayes"),
    )
    assert (forwards.outcome, backwards.outcome, forwards.low) == (
        "better",
        "worse",
        -backwards.high,
    )


def test_nudging_weights_finds_the_same_class_effects_as_per_row_losses(random):
    truth, shares = random.integers(0, 3, 300), random.dirichlet([1, 2, 5], 300)
    answers, exact = Answers(truth, shares.argmax(axis=1), shares), METRICS["accuracy"]
    nudged = type(exact)(
        "", "", "labels", True, lambda a, w: metrics.accuracy_score(*a[:2], sample_weight=w)
    )
    np.testing.assert_allclose(
        nudged.class_effects(answers), exact.class_effects(answers), atol=1e-4
    )


def test_no_design_lets_a_group_or_the_future_into_training(random):
    moments = np.unique(random.integers(0, 60, 500), return_inverse=True)[1]
    groups = np.unique(moments // 3 * 10 + random.integers(0, 10, 500), return_inverse=True)[1]
    in_time = [*designs.forward(moments, None).splits, *designs.forward(moments, groups).splits]
    assert all(moments[train].max() < moments[test].min() for train, test in in_time)
    grouped = (
        designs.folded(Data(None, moments, 0, groups=groups), 0),
        designs.forward(moments, groups),
        designs.last_rows(90, moments, groups),
    )
    assert not any(
        set(groups[train]) & set(groups[test]) for d in grouped for train, test in d.splits
    )


def test_the_design_shrinks_as_the_table_grows():
    assert [
        len(designs.folded(Data(None, np.zeros(rows), 0), 0).splits)
        for rows in (500, 10_000, 20_000)
    ] == [25, 10, 5]


def test_noise_beats_the_baseline_at_most_once_in_forty():
    outcomes, choices = [], [{}, {"metric": "accuracy"}, {"task": "regression"}, {"holdout": 40}]
    for seed, options in itertools.product(range(10), choices):
        random = np.random.default_rng(seed)
        table = pl.DataFrame(random.random((100, 3))).with_columns(
            name=random.integers(0, 40, 100).astype("U2").astype(object) + "x",
            y=random.integers(0, 2, 100),
        )
        outcomes.append(tw.fit(table, "y", **options).to_dict()["outcome"])
    assert outcomes.count("better") <= 1
