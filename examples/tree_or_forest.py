"""One tree against a forest, on a noisy curve."""

import numpy as np
from common import options, save
from matplotlib import pyplot
from scipy.stats import trim_mean

import truewood as tw

given, random = options(__doc__), np.random.default_rng(0)


def curve(rows):
    x = np.sort(random.uniform(0, 10, rows))
    return x[:, None], x / 2 + np.sin(x) + random.normal(0, 0.2 + x / 20)


def error(predicted, truth):
    return f"{np.mean((predicted - truth) ** 2):.3f}"


(X, y), (X_new, y_new) = curve(300), curve(2000)
tree = tw.DecisionTreeRegressor().fit(X, y)
forest = tw.RandomForestRegressor(intervals=True, random_state=0).fit(X, y)
for name, model in ("tree", tree), ("forest", forest):
    print(
        name,
        "MSE: training",
        error(model.predict(X), y),
        "test",
        error(model.predict(X_new), y_new),
    )

each = forest.predict_members(X_new)
print("test MSE of a trimmed mean of the trees:", error(trim_mean(each, 0.1), y_new))
voters = tw.RandomForestClassifier(min_samples_leaf=10, random_state=0).fit(X, y > 3)
soft = voters.predict_members(X_new).mean(axis=0)
print("a forest votes softly:", np.allclose(soft, voters.predict_proba(X_new)))

for name, (low, high) in {
    "the trees' range": (each.min(axis=0), each.max(axis=0)),
    "the 90% interval": forest.predict_interval(X_new).T,
}.items():
    print(f"{name} covers {np.mean((low <= y_new) & (y_new <= high)):.1%}")
print("beyond the training range it stays level:", forest.predict([[10], [12], [100]]).round(2))

grid = np.linspace(0, 13, 600)[:, None]
figure, axes = pyplot.subplots(1, 2, figsize=(9, 3.5), sharey=True, layout="constrained")
for ax, title, model in zip(axes, ["one tree", "a forest"], [tree, forest], strict=True):
    ax.scatter(X, y, 6, "grey")
    ax.plot(grid, model.predict(grid))
    ax.set_title(title)
axes[1].fill_between(grid[:, 0], *forest.predict_interval(grid).T, alpha=0.2)
save(figure, given.out / "fits")
