"""Bagging, boosting and stacking, ranked by one comparison."""

import numpy as np
from common import options, save
from sklearn.datasets import load_wine
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import truewood as tw

given = options(__doc__, "Boston housing, or any table of numbers with the target medv")
table = tw.read_table(given.table)
X, y = table.drop("medv"), table["medv"].to_numpy()
folds = 3 if given.small else None

draws = np.random.default_rng(0).integers(len(y), size=(1000, len(y)))
print(f"A bootstrap sample holds {len(np.unique(draws[0])) / len(y):.0%} of the rows.")
print(f"The mean is {y.mean():.2f}, with a standard error of {y[draws].mean(axis=1).std():.2f}.\n")

near = make_pipeline(StandardScaler(), KNeighborsRegressor())
members = [("tree", tw.DecisionTreeRegressor(max_depth=5)), ("near", near)]
models = {
    **dict(members),
    "forest": tw.RandomForestRegressor(),
    "bagged near": BaggingRegressor(near),
    "AdaBoost": tw.AdaBoostRegressor(),
    "boosting": tw.GradientBoostingRegressor(),
    "stack": tw.StackingRegressor(members, LinearRegression(), cv=10),
    "stack + X": tw.StackingRegressor(members, LinearRegression(), cv=10, passthrough=True),
}
comparison = tw.compare(models, X, y, cv=folds)
print(comparison, "\n")
comparison.report(given.out / "comparison.html")

booster = tw.GradientBoostingRegressor(plain=True, max_depth=2, learning_rate=0.3).fit(X, y)
save(tw.draw_stages(booster, X, y, rounds=[1, 3, 10, 30]), given.out / "stages")

near = make_pipeline(StandardScaler(), KNeighborsClassifier())
members = [("tree", tw.DecisionTreeClassifier(max_depth=3)), ("near", near)]
final = make_pipeline(StandardScaler(), LogisticRegression())
stacks = {
    name: tw.StackingClassifier(members, final, cv=10, passthrough=passes)
    for name, passes in {"stack": False, "stack + X": True}.items()
}
print(tw.compare({**dict(members), **stacks}, *load_wine(return_X_y=True), cv=folds))
