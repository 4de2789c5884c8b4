"""Is a model worth anything? Dummies, a tree, a published stack and a search, on many splits."""

import warnings

import numpy as np
from common import options, save
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import truewood as tw


class Stage(TransformerMixin, BaseEstimator):
    """Puts a model's label, and any probabilities, in front of the features, as TPOT does."""

    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.model_ = clone(self.model).fit(X, y)
        return self

    def transform(self, X):
        chances = [self.model_.predict_proba(X)] if hasattr(self.model_, "predict_proba") else []
        return np.column_stack([self.model_.predict(X), *chances, X])


given = options(__doc__)
warnings.filterwarnings("ignore", category=ConvergenceWarning)
X, y = load_breast_cancer(return_X_y=True)
seeds = range(3 if given.small else 100)
splits = [train_test_split(np.arange(len(y)), test_size=0.25, random_state=seed) for seed in seeds]

boosting = GradientBoostingClassifier(
    learning_rate=0.001,
    max_depth=2,
    max_features=0.5,
    min_samples_leaf=5,
    min_samples_split=13,
    subsample=0.65,
    random_state=42,
)
models = {
    **{
        name: DummyClassifier(strategy=name, constant=1, random_state=42)
        for name in ("stratified", "most_frequent", "prior", "uniform", "constant")
    },
    "tree": DecisionTreeClassifier(max_depth=5, random_state=42),
    "tuned tree": GridSearchCV(tw.DecisionTreeClassifier(), {"max_depth": [2, 3, 5, 8]}),
    "stack": make_pipeline(
        Stage(boosting),
        Stage(LinearSVC(C=10, dual=True, loss="hinge", random_state=42)),
        LinearSVC(C=25, dual=False, penalty="l1", tol=0.01, random_state=42),
    ),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "search": tw.AutoClassifier(budget=1, metric="accuracy", n_jobs=2),
}
comparison = tw.compare(models, X, y, cv=splits, metric="accuracy", n_jobs=1)
print(*comparison.summary.select("model", "mean", "sd").rows(), sep="\n")
for pair in ("stack", "tree"), ("logistic", "stack"), ("search", "stack"):
    print(comparison.verdict(*pair))
for kind in "histograms", "violins":
    save(comparison.plot(kind), given.out / kind)
