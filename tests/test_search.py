"""Tuning, the automatic search, and the network that it blends with trees."""

import json

import numpy as np
import optuna
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, matthews_corrcoef
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor

import truewood as tw
from truewood import clock
from truewood.search import trials
from truewood.search.expedition import Expedition

X, y = make_friedman1(400, 7, noise=1, random_state=0)
X_new, y_new = make_friedman1(2000, 7, noise=1, random_state=1)


def test_a_grid_finds_what_scikit_learns_finds_and_drops_the_hopeless():
    space = {"n_neighbors": [1, 2, 4, 8, 16, 32, 64, 128, 256], "weights": ["uniform", "distance"]}
    found = tw.tune(KNeighborsRegressor(), X, y, space, cv=KFold(5))
    theirs = GridSearchCV(KNeighborsRegressor(), space, scoring="neg_root_mean_squared_error").fit(
        X, y
    )
    assert (found.settings, found.best_score) == (
        theirs.best_params_,
        pytest.approx(-theirs.best_score_),
    )
    np.testing.assert_array_equal(found.predict(X_new), theirs.predict(X_new))
    assert (len(found.trials), set(found.trials["state"])) == (18, {"finished", "dropped"})
    assert found.best_score <= found.score < found.high


@pytest.mark.parametrize(
    "alpha",
    [stats.loguniform(0.01, 1e4), optuna.distributions.FloatDistribution(0.01, 1e4, log=True)],
)
def test_distributions_are_searched_by_optuna_and_a_failed_trial_is_set_aside(alpha):
    found = tw.tune(
        Ridge(), X, y, {"alpha": alpha, "solver": ["svd", "svd", "none"]}, max_trials=25
    )
    assert found.settings["alpha"] < 10
    assert found.trials["state"].str.starts_with("failed: InvalidParameterError").any()


def test_the_tuned_score_on_noise_is_that_of_chance(random):
    scores = []
    for seed in range(12):
        noise, labels = random.normal(size=(100, 6)), random.integers(0, 2, 100)
        tree = tw.DecisionTreeClassifier(max_features=1)
        found = tw.tune(
            tree, noise, labels, {"random_state": range(25)}, metric="accuracy", random_state=seed
        )
        scores.append([found.score, found.best_score])
    corrected, flattered = np.mean(scores, axis=0)
    assert (corrected, flattered > 0.56) == (pytest.approx(0.5, abs=0.04), True)


def test_groups_keep_a_search_from_memorising(random):
    rows, target = (np.repeat(random.normal(size=s), 5, axis=0) for s in [(80, 3), 80])
    groups = np.arange(400) // 5
    assert (
        tw.tune(tw.DecisionTreeRegressor(), rows, target, max_trials=6, groups=groups).score > 0.8
    )
    assert (
        tw.AutoRegressor(max_trials=4, random_state=0).fit(rows, target, groups=groups).score_ > 0.6
    )


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (lambda: tw.tune(Ridge(), X, y, {}), "space is empty"),
        (lambda: tw.tune(Ridge(), X, y, {"alpha": []}), "space is empty"),
        (lambda: tw.tune(Ridge(), X, y, {"alfa": [1]}), "Did you mean 'alpha'"),
        (lambda: tw.tune(Ridge(), X, y), "no built-in space"),
        (lambda: tw.tune(tw.RandomForestRegressor(), X, y, budget=1e-9), "too small for one fit"),
        (lambda: tw.AutoRegressor(budget=1e-9).fit(X, y), "too small for one fit"),
        (lambda: tw.AutoRegressor(families=[]).fit(X, y), "space is empty"),
    ],
)
def test_a_search_that_cannot_start_says_why(search, message):
    with pytest.raises(tw.InputError, match=message):
        search()


@pytest.fixture(scope="module")
def auto():
    return tw.AutoRegressor(max_trials=16, intervals=True, random_state=0).fit(X, y)


def test_a_blend_beats_boosting_and_its_script_makes_it_again(auto):
    booster = tw.GradientBoostingRegressor(random_state=0).fit(X, y)
    assert auto.score(X_new, y_new) > booster.score(X_new, y_new)
    assert (len(auto.leaderboard_), auto.leaderboard_["share"].sum()) == (16, pytest.approx(1))
    exec(auto.script(), names := {})
    np.testing.assert_allclose(
        names["model"].fit(X, y).predict(X_new), auto.predict(X_new), atol=0.01
    )


def test_a_seed_gives_one_blend_on_any_threads_and_it_is_saved_whole(auto, tmp_path):
    again = tw.AutoRegressor(max_trials=16, intervals=True, random_state=0, n_jobs=1).fit(X, y)
    tw.save(again, tmp_path / "m.tw")
    loaded = tw.load(tmp_path / "m.tw")
    np.testing.assert_array_equal(
        loaded.predict_interval(X_new), ends := auto.predict_interval(X_new)
    )
    assert np.mean((ends[:, 0] <= y_new) & (y_new <= ends[:, 1])) == pytest.approx(0.92, abs=0.06)
    assert (loaded.score_, loaded.script()) == (auto.score_, auto.script())
    found = tw.explain(loaded, X_new[:50])
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base, auto.predict(X_new[:50]))
    assert set(tw.importance(loaded, X_new, y_new)["column"][-2:]) == {"x5", "x6"}


def test_the_held_out_rows_have_no_say_in_the_search():
    # Rows are held out by their order in time, which a change of their targets leaves alone.
    time, changed = np.arange(400), np.append(y[:340], -y[340:])
    first, second = (
        tw.AutoRegressor(max_trials=3, random_state=0).fit(X, own, time=time)
        for own in (y, changed)
    )
    assert first.leaderboard_.drop("seconds").equals(second.leaderboard_.drop("seconds"))
    assert second.score_ > 5 * first.score_


@pytest.mark.parametrize("stop", ["interrupt", "deadline"])
def test_a_search_that_is_stopped_has_a_usable_model(monkeypatch, stop):
    attempt = trials.Bench.attempt

    def stopping(bench, deadline, seconds, data, job):
        if job[0] == 4 and stop == "interrupt":
            raise KeyboardInterrupt
        if job[0] == 4:
            monkeypatch.setattr(clock._clock, "_lost", clock._clock._lost - 1000)
        return attempt(bench, deadline, seconds, data, job)

    monkeypatch.setattr(trials.Bench, "attempt", stopping)
    stopped = tw.AutoRegressor(budget=900, random_state=0, n_jobs=1).fit(X, y)
    assert (len(stopped.trials_), stopped.interrupted_) == (3, stop == "interrupt")
    assert stopped.score(X_new, y_new) > 0.7


def test_rare_classes_and_a_scorer(shop):
    labels = shop["dear"].scatter([3], "odd").scatter([9, 10], "rare")
    metric = make_scorer(matthews_corrcoef)
    auto = tw.AutoClassifier(max_trials=3, metric=metric, random_state=0).fit(
        shop.drop("dear"), labels
    )
    assert (auto.classes_.tolist(), auto.score_ > 0.8) == (["no", "odd", "rare", "yes"], True)


@pytest.mark.parametrize("job", ["--target dear", "--target size --metric rmsle --time day"])
def test_the_command_searches_within_a_budget(run, tmp_path, job):
    code, out, _ = run(f"fit train.csv {job} --budget 3 -o m.tw --report r.html --json")
    result = json.loads(out)
    assert (code, result["model"], result["outcome"]) == (0, "search", "better")
    assert "took no part in the search" in result["design"]
    assert "from sklearn.ensemble import Voting" in str(tw.load("m.tw"))
    assert run("predict m.tw train.csv --interval 0.9")[0] == 2 * ("dear" in job)
    assert run("explain m.tw train.csv")[1].count("usually") == 400


@pytest.mark.parametrize(
    ("target", "options"),
    [("price", {"metric": "rmsle"}), ("dear", {}), ("grade", {"task": "classification"})],
)
def test_the_printed_script_makes_the_model_again(shop, tmp_path, monkeypatch, target, options):
    explore = Expedition.explore
    # A few trials and ample time, so that every member is refitted however busy the machine is.
    monkeypatch.setattr(
        Expedition,
        "explore",
        lambda own, _, __, *rest: explore(own, ["linear", "forest"], 2, *rest),
    )
    table = shop.rename({"size": "floor's size"}).with_columns(
        grade=pl.col("rooms") * 2.5, order_id=pl.int_range(400), hint=pl.col("price") * 2
    )
    table = table.with_columns(table[target].scatter([5, 6], None))
    table.write_csv(path := tmp_path / "shop.csv")
    model = tw.fit(path, target, budget=900, drop=["agent", "rooms"], shuffle=True, **options)
    script = str(model).partition("The blend, in Python:")[2]
    exec(
        script.replace("# table =", "table =").replace("# model", "model"), names := {"path": path}
    )
    method = "predict" if target == "price" else "predict_proba"
    np.testing.assert_allclose(
        getattr(names["model"], method)(tw.read_table(path)),
        getattr(model, method)(path),
        rtol=1e-3,
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ("options", "argument"),
    [({"group": "agent"}, "groups=table['agent']"), ({"time": "day"}, "time=table['day']")],
)
def test_the_printed_script_passes_on_groups_and_time(
    shop, tmp_path, monkeypatch, options, argument
):
    explore = Expedition.explore
    monkeypatch.setattr(
        Expedition, "explore", lambda own, _, __, *rest: explore(own, ["forest"], 1, *rest)
    )
    shop.drop("dear").write_csv(path := tmp_path / "shop.csv")
    tw.save(tw.fit(path, "price", budget=900, metric="rmsle", **options), tmp_path / "m.tw")
    model = tw.load(tmp_path / "m.tw")
    script, usage = model.to_dict()["script"].split("as before:")
    assert argument in usage
    exec(script + usage.replace("\n# ", "\n"), names := {"path": path})
    again = names["model"].predict(tw.read_table(path))
    np.testing.assert_allclose(again, model.predict(path), rtol=1e-3)


def test_the_network_learns_as_well_as_scikit_learns():
    theirs = MLPRegressor(
        hidden_layer_sizes=(128, 128), max_iter=300, learning_rate_init=0.01, random_state=0
    ).fit(X, y)
    assert (
        tw.NetworkRegressor(random_state=0).fit(X, y).score(X_new, y_new)
        > theirs.score(X_new, y_new) - 0.02
    )
    images, digits = load_digits(return_X_y=True)
    model = tw.NetworkClassifier(random_state=0).fit(images[::2], digits[::2])
    assert model.score(images[1::2], digits[1::2]) > 0.95


def test_a_few_large_groups_still_give_an_interval():
    auto = tw.AutoRegressor(max_trials=1, random_state=0).fit(X, y, groups=np.arange(400) % 4)
    assert auto.verdict_["low"] < auto.score_ < auto.verdict_["high"]
