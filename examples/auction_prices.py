"""Auction prices from a raw table: one tree, then forests, validated on the latest rows."""

import numpy as np
from common import options, save
from matplotlib import pyplot
from sklearn.metrics import root_mean_squared_error

import truewood as tw

given = options(__doc__, "the Blue Book for Bulldozers, or any table with SalePrice and saledate")
table = tw.read_table(given.table).sort("saledate", maintain_order=True)
X, y = table.drop("SalePrice"), np.log(table["SalePrice"].to_numpy())
cut = len(y) - min(12_000, len(y) // 5)
training, validation = (X[:cut], y[:cut]), (X[cut:], y[cut:])


def show(name, model):
    model.set_params(random_state=0).fit(*training)
    scores = [
        f"{side} RMSE {root_mean_squared_error(truth, model.predict(rows)):.3f}, "
        f"R² {model.score(rows, truth):.3f}"
        for side, (rows, truth) in {"training": training, "validation": validation}.items()
    ]
    scores += [f"out-of-bag R² {model.oob_score_:.3f}"] if hasattr(model, "oob_score_") else []
    print(f"{name:22}", "; ".join(scores))
    return model


def forest(**settings):
    return tw.RandomForestRegressor(10 if given.small else 40, oob_score=True, **settings)


stump = show("a tree of depth 3", tw.DecisionTreeRegressor(max_depth=3))
show("a full tree", tw.DecisionTreeRegressor())
plain = show("a forest", forest())
show("a sample for each tree", forest(max_samples=min(20_000, cut // 2)))
show("leaves of 3 rows", forest(min_samples_leaf=3))
show("and half the features", forest(min_samples_leaf=3, max_features=0.5))

each = plain.predict_members(X[cut])[:, 0]
print("\nEach tree, on one row:", each.round(2), f"\nmean {each.mean():.2f}, actual {y[cut]:.2f}")

save(tw.draw_tree(stump), given.out / "tree")
growth = tw.score_by_trees(plain, *training, *validation, metric="r2")
save(growth.plot(), given.out / "r2_by_trees")
figure, ax = pyplot.subplots(layout="constrained")
for share in "sqrt", 0.5, 1.0:
    model = forest(max_features=share, random_state=0).fit(*training)
    ax.plot(*tw.score_by_trees(model, *validation).scores, label=f"max_features={share}")
ax.set(xlabel="trees", ylabel="validation RMSE")
ax.legend()
save(figure, given.out / "error_by_trees")
