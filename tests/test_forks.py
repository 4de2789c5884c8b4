"""Public calls in a child that was forked after polars' use: a result or an error, never a hang."""

import multiprocessing
import sys

import polars as pl
import pytest

import truewood as tw
from truewood import forks

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX processes"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]
REFUSED = 3


def outcome_in_a_fork(call):
    def child():
        forks._PATIENCE_SECONDS = 0.05
        try:
            call()
        except RuntimeError as error:
            assert "forked" in str(error)
            sys.exit(REFUSED)

    (process := multiprocessing.get_context("fork").Process(target=child)).start()
    process.join(60)
    process.kill()
    return {0: "result", REFUSED: "refusal", 1: "traceback"}.get(process.exitcode, "hang")


def test_no_call_hangs_in_a_fork(shop, tmp_path):
    table = shop.drop("dear").with_columns(
        pl.col("day").cast(pl.Datetime).dt.replace_time_zone("Europe/Paris")
    )
    X, y = table.drop("price"), table["price"]
    zoned, arrow = X.to_pandas(), X.to_arrow()
    as_text = X.with_columns(pl.col("size").cast(pl.String))
    forest = tw.RandomForestRegressor(3, max_depth=3).fit(X, y)
    stack = tw.StackingRegressor([("forest", forest)], cv=2).fit(X, y)
    model = tw.fit(table, "price", holdout=100)
    working = {
        "pandas with a zone": lambda: forest.predict(zoned),
        "predict_table": lambda: model.predict_table(X),
        "predict_interval": lambda: model.predict_interval(X),
        "explain": lambda: str(tw.explain(forest, X)),
        "importance": lambda: tw.importance(forest, X, y),
        "score_by_trees": lambda: str(tw.score_by_trees(forest, X, y)),
        "compare": lambda: str(tw.compare({"forest": forest}, X, y, cv=2)),
        "seed_study": lambda: str(tw.seed_study(forest, X, y, splits=5)),
        "tune": lambda: str(tw.tune(forest, X, y, max_trials=1)),
        "save and load": lambda: tw.save(model, tmp_path / "m") or tw.load(tmp_path / "m"),
    }
    refused = {
        "Arrow": lambda: model.predict(arrow),
        "numbers as text": lambda: model.predict(as_text),
        "target in the table": lambda: tw.importance(model, table),
        "explain a stack": lambda: tw.explain(stack, X[:12]),
        "diagnose": lambda: tw.diagnose(forest, X, y),
        "partial_dependence": lambda: tw.partial_dependence(forest, X, "size"),
        "split_study": lambda: tw.split_study(y, seeds=2),
        "summary": lambda: model.evaluation.summary,
        "to_onnx with a zone": lambda: tw.to_onnx(forest, tmp_path / "m.onnx"),
        "report": lambda: model.report(tmp_path / "r.html"),
    }
    found = {}
    for name, call in (working | refused).items():
        call()  # so that the child has nothing to compile
        found[name] = outcome_in_a_fork(call)
    assert found == dict.fromkeys(working, "result") | dict.fromkeys(refused, "refusal")
