"""A verdict in plain words."""

import math
from collections.abc import Callable
from typing import Any

from truewood.resampling.metrics import METRICS
from truewood.workflow.candidates import CANDIDATES

_HEADLINES = {
    "better": "{model} predicts {target} better than guessing.",
    "worse": "{model} predicts {target} worse than guessing.",
    "undecided": (
        "Undecided: these rows do not show that any model predicts {target} better than guessing."
    ),
}


def _formatter(width: float, size: float) -> Callable[[float], str]:
    """Write numbers with enough decimals to show two digits of an interval's width."""
    scale = width or abs(size) or 1.0
    decimals = max(
        0, 1 - math.floor(math.log10(scale)), 2 - math.floor(math.log10(abs(size) or 1.0))
    )
    return (f"{{:,.{decimals}f}}" if decimals < 10 and abs(size) < 1e15 else "{:.3g}").format


def describe(result: dict[str, Any]) -> str:
    """What `Model.to_dict` holds, for a person to read."""
    metric = METRICS[result["metric"]]
    number = _formatter(result["high"] - result["low"], result["baseline"])
    sign = 1 if metric.higher_is_better else -1
    gain_low, gain_high = sorted(
        sign * result[key] for key in ("difference_low", "difference_high")
    )
    others = [
        f"accuracy {value:.1%}" if name == "accuracy" else f"{METRICS[name].title} {value:.3f}"
        for name, value in result["other_scores"].items()
    ]
    kind = f"{len(result['classes'])} classes" if result["classes"] else "a number"
    columns, luck = len(result["columns"]), result["seed_sd"]
    size = f"{result['rows']:,} rows and {columns:,} column{'s' * (columns > 1)}"
    lines = {
        metric.title[0].upper() + metric.title[1:]: (
            f"{number(result['score'])}  (95% interval {number(result['low'])} to "
            f"{number(result['high'])}; "
            f"{'higher' if metric.higher_is_better else 'lower'} is better)"
        ),
        "Guessing": number(result["baseline"]),
        "Gain": (
            f"{number(sign * result['difference'])}  (95% interval {number(gain_low)} to "
            f"{number(gain_high)})"
        ),
        "Also": ", ".join(others),
        "Chosen from": ", ".join(
            f"{name} {number(score)}" for name, score in result["candidates"].items()
        ),
        "Seed luck": f"another seed moves one test's score by about {number(luck)}" if luck else "",
        "Tested on": result["design"],
        "Fitted on": f"{size}, to predict {kind}",
    }
    width = max(map(len, lines))
    table = [f"  {label:{width}}  {value}" for label, value in lines.items() if value]
    notes = [f"Note: {finding['message']}" for finding in result["findings"]]
    paragraphs = [
        [
            _HEADLINES[result["outcome"]].format(
                model=CANDIDATES[result["model"]].title, target=result["target"]
            )
        ],
        table,
        notes,
    ]
    return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs if paragraph)
