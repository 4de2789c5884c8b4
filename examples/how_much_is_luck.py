"""How much of a score is the luck of the split, and how much that of the seed."""

import numpy as np
from common import options, save
from sklearn.model_selection import train_test_split

import truewood as tw

given = options(__doc__, "Titanic, or any table with Survived, Pclass, SibSp, Fare and Sex")
table = tw.read_table(given.table)
X, y = table["Pclass", "SibSp", "Fare", "Sex"], table["Survived"].to_numpy()
scale = 100 if given.small else 1

splits = tw.split_study(y, test_size=0.2, seeds=200_000 // scale)
print(f"{y.mean():.2%} survived.\n\n{splits}\n")
for points in 5, 10:
    print(
        f"The shares differ by {points} points in {np.mean(abs(splits.gaps) >= points / 100):.2%}."
    )
save(splits.plot(), given.out / "split_gaps")

forest = tw.RandomForestClassifier(50)
one = [train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=20200226)]
for metric, seeds in ("accuracy", 25_000), ("precision", 2000), ("recall", 2000):
    study = tw.seed_study(forest, X, y, cv=one, seeds=seeds // scale, metric=metric)
    print(f"\n{study}")
    save(study.plot(), given.out / f"{metric}_by_seed")

for name, model in ("one seed", forest), ("ten seeds averaged", tw.SeedAverageClassifier(forest)):
    study = tw.seed_study(model, X, y, splits=5 if given.small else 100, metric="accuracy")
    print(f"\n{name}: SD {study.split_sd:.4f} across splits, {study.seed_sd:.4f} across seeds")
    save(study.plot(), given.out / f"luck_{name.split()[0]}")
