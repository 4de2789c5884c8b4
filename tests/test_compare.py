"""`tw.compare`, `tw.seed_study` and `tw.split_study`."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import truewood as tw
from truewood.evaluation.significance import holm

CANCER = load_breast_cancer(return_X_y=True)
DIABETES = load_diabetes(return_X_y=True)


def test_the_published_breast_cancer_figures():
    splits = [train_test_split(np.arange(569), test_size=0.25, random_state=s) for s in range(100)]
    models = {
        "tree": DecisionTreeClassifier(max_depth=5, random_state=42),
        **{s: DummyClassifier(strategy=s, random_state=42) for s in ("stratified", "uniform")},
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    comparison = tw.compare(models, *CANCER, cv=splits, metric="accuracy")
    summary = comparison.summary
    assert summary.columns == [
        "model",
        "mean",
        "sd",
        "min",
        "q25",
        "median",
        "q75",
        "max",
        "low",
        "high",
    ]
    assert summary["mean"].to_list() == pytest.approx(
        [0.936224, 0.536084, 0.511958, 0.976853, 0.630420], abs=1e-6
    )
    assert summary["sd"].to_list() == pytest.approx(
        [0.020927, 0.038906, 0.044498, 0.014255, 0.034808], abs=1e-6
    )
    verdict = comparison.verdict("logistic", "tree")
    assert str(verdict).startswith(
        "logistic is better than tree: logistic's accuracy is 0.0406 higher"
    )
    assert comparison.verdict("stratified", "uniform").outcome == "undecided"


@pytest.mark.parametrize(
    ("metric", "scoring", "sign"),
    [
        ("roc_auc", "roc_auc", 1),
        ("f1_macro", "f1_macro", 1),
        (metrics.make_scorer(metrics.zero_one_loss, greater_is_better=False), None, -1),
        (lambda model, X, y: model.score(X, y), "accuracy", 1),
    ],
    ids=["name", "scorer's name", "loss", "function"],
)
def test_scorers_give_what_cross_val_score_does(metric, scoring, sign):
    X, y = CANCER[0], np.array(["ill", "well"])[CANCER[1]]
    model, cv = RidgeClassifier(class_weight={"ill": 2}), StratifiedKFold(5)
    comparison = tw.compare({"ridge": model}, X, y, cv=cv, metric=metric)
    expected = sign * cross_val_score(model, X, y, cv=cv, scoring=scoring or metric)
    assert comparison.records["ridge"].scores == pytest.approx(expected)
    assert comparison.verdict("ridge", "baseline").outcome == "better"


def test_a_scorer_gets_the_interval_that_the_plain_metric_does():
    by_name, by_scorer = (
        tw.compare([GaussianNB()], *CANCER, metric=metric).estimate("GaussianNB")
        for metric in ("accuracy", metrics.make_scorer(metrics.accuracy_score))
    )
    assert by_scorer == pytest.approx(by_name)


def test_several_metrics_come_from_the_same_fits():
    models = {"forest": tw.RandomForestRegressor(5), "ridge": Ridge(0.1)}
    both = tw.compare(models, *DIABETES, metric=["rmse", "r2"], n_jobs=2)
    alone = tw.compare(models, *DIABETES, metric="r2", n_jobs=1)
    assert both.by("r2").scores.equals(alone.scores)
    assert (
        both.verdict("ridge", "forest").difference < 0 < alone.verdict("ridge", "forest").difference
    )
    assert (
        both.verdict("ridge", "forest").outcome
        == alone.verdict("ridge", "forest").outcome
        == "better"
    )


def test_the_default_metric_needs_nothing_that_a_model_lacks():
    assert tw.compare([GaussianNB()], *CANCER).metric == "brier"
    assert tw.compare([GaussianNB(), RidgeClassifier()], *CANCER).metric == "accuracy"


def test_equivalence_needs_a_margin():
    models = {"a": Ridge(0.01), "b": Ridge(0.02)}
    assert tw.compare(models, *DIABETES).verdict("a", "b").outcome == "undecided"
    comparison = tw.compare(models, *DIABETES, margin=1)
    assert comparison.verdict("a", "b").outcome == "equivalent"
    assert comparison.verdict("a", "b", margin=0.001).outcome == "undecided"
    assert comparison.verdict("a", "baseline").outcome == "better"


class Oracle(ClassifierMixin, BaseEstimator):
    """Reads the label off the first column, but for some rows that the second column numbers."""

    def __init__(self, wrong=0):
        self.wrong = wrong

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, 0] ^ (X[:, 1] < self.wrong)


def test_a_few_disagreements_decide_nothing_and_a_perfect_score_is_not_certain():
    X = np.c_[np.arange(200) % 2, np.arange(200)]
    comparison = tw.compare({n: Oracle(int(n)) for n in ("0", "7", "30")}, X, X[:, 0])
    assert comparison.verdict("0", "7").outcome == "undecided"
    assert "too few disagreements" in str(comparison.verdict("0", "7"))
    assert comparison.verdict("0", "30").outcome == "better"
    assert comparison.score("0") == (1, 1 - 3 / 200, 1)


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


class OnColumn(LinearRegression):
    def __init__(self, column=0):
        super().__init__()
        self.column = column

    def fit(self, X, y):
        self.slope_ = np.polyfit(X[:, self.column], y, 1)
        return self

    def predict(self, X):
        return np.polyval(self.slope_, X[:, self.column])


def test_equal_models_seldom_get_a_winner_where_a_plain_t_test_often_names_one():
    ours, plain, covered = [], [], []
    for seed in range(60):
        X = np.random.default_rng(seed).normal(size=(100, 4))
        models = {str(at): OnColumn(at) for at in range(3)}
        comparison = tw.compare(models, X, X.sum(axis=1), n_jobs=1, random_state=seed)
        ours.append(
            any(
                v.outcome != "undecided"
                for v in comparison.verdicts
                if "baseline" not in (v.first, v.second)
            )
        )
        plain.append(
            stats.ttest_rel(*(comparison.records[name].scores for name in "01")).pvalue < 0.05
        )
        covered += [
            comparison.score(name).low < np.sqrt(3 * (1 + 2 / 80)) < comparison.score(name).high
            for name in models
        ]
    assert np.mean(ours) <= 0.05 < 0.2 < np.mean(plain)
    assert 0.92 <= np.mean(covered) < 1


def test_one_wild_row_gets_no_interval_but_still_a_verdict(random):
    X = random.normal(size=(200, 1))
    y = X[:, 0] + 1e4 * (np.arange(200) == 0)
    comparison = tw.compare([Ridge()], X, y, metric=["rmse"])
    assert comparison.summary["low"].to_list() == [None, None]
    assert "no interval" in str(comparison)


def test_groups_and_time_steer_the_splits_and_reach_our_estimators(random):
    owners = np.repeat(np.arange(60), 5)
    X, y = random.normal(size=(60, 3))[owners], random.integers(0, 2, 60)[owners]
    outcomes = [
        tw.compare({"f": tw.RandomForestClassifier(10)}, X, y, **told)
        .verdict("f", "baseline")
        .outcome
        for told in ({}, {"groups": owners}, {"time": owners}, {"groups": owners, "cv": KFold(7)})
    ]
    assert [outcome == "better" for outcome in outcomes] == [True, False, False, False]
    with pytest.raises(tw.InputError, match="come later in time"):
        tw.compare([GaussianNB()], X, y, time=owners, cv=KFold(shuffle=True))


def test_one_split_has_an_interval_too():
    split = train_test_split(np.arange(569), random_state=0)
    found = tw.compare({"m": GaussianNB()}, *CANCER, cv=[split], metric="accuracy").estimate("m")
    assert found.error == pytest.approx(np.sqrt(found.mean * (1 - found.mean) / 143), rel=0.3)


def test_a_model_that_fails_is_recorded_and_the_rest_go_on(shop):
    X, y = shop.drop("dear", "price"), shop["dear"]
    comparison = tw.compare(
        {"<b>": GaussianNB(), "tree": tw.DecisionTreeClassifier(max_depth=2)}, X, y
    )
    assert (list(comparison.failures), list(comparison.records)) == (["<b>"], ["tree", "baseline"])
    assert "<b> failed: " in str(comparison)
    assert "<b>" not in comparison._repr_html_()
    with pytest.raises(tw.InputError, match="because it failed"):
        comparison.verdict("<b>", "tree")
    with pytest.raises(tw.InputError, match="nothing to compare, because 'GaussianNB' failed"):
        tw.compare([GaussianNB()], X, y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interruption_keeps_the_finished_splits(n_jobs):
    fits = []

    class Interrupted(GaussianNB):
        def fit(self, X, y):
            fits.append(None)
            if len(fits) == 9:
                raise KeyboardInterrupt
            return super().fit(X, y)

    comparison = tw.compare({"m": Interrupted()}, *CANCER, n_jobs=n_jobs)
    scores = comparison.records["m"].scores
    assert (comparison.interrupted, 7 <= len(scores) < 25) == (True, True)
    # A split that another thread had only begun is missing, so they need not be the first ones.
    every = iter(tw.compare({"m": GaussianNB()}, *CANCER).records["m"].scores)
    assert all(score in every for score in scores)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": {}}, "no models"),
        ({"models": {"baseline": Ridge()}}, "kept for the dummy"),
        ({"models": {"a": Ridge, "b": Ridge()}}, "'a' must be a scikit-learn estimator"),
        ({"models": [Ridge(), GaussianNB()]}, "cannot be compared"),
        ({"metric": "auc"}, "not a metric for regressors"),
        ({"metric": "rsme"}, "Did you mean 'rmse'"),
        ({"metric": metrics.r2_score}, "make_scorer"),
        ({"margin": -1}, "margin must be"),
        ({"cv": 1}, "at least 2"),
        ({"cv": "five"}, "cv must be"),
        ({"y": DIABETES[1][:9]}, "must agree"),
        ({"groups": [1, 2]}, "has 2 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(arguments, message):
    with pytest.raises(tw.InputError, match=message):
        tw.compare(**{"models": [Ridge()], "X": DIABETES[0], "y": DIABETES[1], **arguments})


class Lucky(LinearRegression):
    """Predicts a constant that its seed moves by a known amount."""

    def __init__(self, random_state=None):
        super().__init__()
        self.random_state = random_state

    def fit(self, X, y):
        self.constant_ = 100 + np.random.default_rng(self.random_state).normal(0, 0.2)
        return self

    def predict(self, X):
        return np.full(len(X), self.constant_)


def test_a_seed_study_recovers_known_luck_from_a_nested_seed(random):
    y = random.normal(size=100)
    study = tw.seed_study(
        make_pipeline(StandardScaler(), Lucky(1)), y[:, None], y, splits=150, seeds=3, metric="mae"
    )
    assert (study.scores.columns, len(study.scores)) == (["split", "seed", "score"], 450)
    assert (study.seed_sd, study.split_sd) == pytest.approx(
        (0.2, y.std() * np.sqrt(0.8 / 20)), rel=0.15
    )
    assert "is worth reducing" in str(study)
    assert "The seed changes nothing" in str(tw.seed_study(Ridge(), *DIABETES, splits=3))


@pytest.mark.parametrize("target", ["dear", "city", "price"])
def test_a_forests_quick_path_gives_what_refitting_with_the_seed_does(shop, target):
    shop = shop.with_columns(band=(pl.col("price") // 4).cast(pl.String))
    X, y, split = shop.drop(target), shop[target], (np.arange(300), np.arange(300, 400))
    forest = (tw.ExtraTreesRegressor if target == "price" else tw.RandomForestClassifier)(5)
    study = tw.seed_study(forest, X, y, cv=[split], seeds=3)
    for seed, score in study.scores["seed", "score"].rows():
        again = tw.compare([clone(forest).set_params(random_state=seed)], X, y, cv=[split])
        assert again.scores["score"][0] == score
    assert np.isnan(study.split_sd)


@pytest.mark.parametrize(
    "y",
    [CANCER[1], DIABETES[1], load_iris().target, np.arange(2000) / 3],
    ids=lambda y: str(len(y)),
)
def test_a_split_study_draws_scikit_learns_own_splits(y):
    gaps = tw.split_study(y, test_size=0.3, seeds=40).gaps
    for seed, gap in enumerate(gaps):
        values = np.eye(3)[y] if gaps.ndim == 2 else y
        train, test = train_test_split(values, test_size=0.3, random_state=seed)
        assert gap == pytest.approx(train.mean(axis=0) - test.mean(axis=0))


def test_the_published_drift_of_titanics_survivors():
    y = np.arange(891) < 342
    gaps = np.abs(tw.split_study(y, seeds=200_000).gaps)
    assert (np.mean(gaps >= 0.05), np.mean(gaps >= 0.1)) == pytest.approx((0.229, 0.0126), rel=0.05)
    assert tw.split_study(y, stratify=True).gaps == pytest.approx(0.383427 - 0.385475, abs=1e-6)
    spreads = [tw.split_study(DIABETES[1], stratify=s).gaps.std() for s in (True, False)]
    assert 0 < spreads[0] < spreads[1] / 4


@pytest.mark.parametrize("study", [tw.compare, tw.seed_study, tw.tune])
def test_too_many_rows_times_classes_are_refused_before_any_fit(study):
    X, y = np.zeros((60_000, 1)), np.arange(60_000) % 9000
    with pytest.raises(tw.InputError, match="540,000,000 rows times classes; the limit"):
        study(tw.DecisionTreeClassifier(), X, y)


def test_a_split_study_refuses_too_many_seeds_times_classes():
    with pytest.raises(tw.InputError, match="10,000 seeds of 20,000 figures"):
        tw.split_study(np.arange(20_000).astype(str), stratify=True)
