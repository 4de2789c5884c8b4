"""A verdict in plain words."""

from typing import Any

from truewood.display import Block, number_format
from truewood.evaluation.comparison import NO_INTERVAL, ONE_OF_SEVERAL, is_one_of_several
from truewood.resampling.metrics import METRICS
from truewood.workflow.candidates import CANDIDATES

HEADLINES = {
    "better": "{model} predicts {target} better than guessing.",
    "worse": "{model} predicts {target} worse than guessing.",
    "undecided": ("Undecided: these rows do not show that {target} can be predicted."),
}


def score_lines(result: dict[str, Any]) -> dict[str, str]:
    """The score, the baseline's, the gain and the other scores, each under its label."""
    metric, number = METRICS[result["metric"]], number_format(result)
    gain_low, gain_high = sorted(
        metric.sign * result[key] for key in ("difference_low", "difference_high")
    )
    interval = (
        "no interval"
        if result["low"] is None
        else f"95% interval {number(result['low'])} to {number(result['high'])}"
    )
    others = [
        f"accuracy {value:.1%}" if name == "accuracy" else f"{METRICS[name].title} {value:.3f}"
        for name, value in result["other_scores"].items()
    ]
    return {
        metric.title[0].upper()
        + metric.title[1:]: f"{number(result['score'])}  ({interval}; {metric.direction})",
        "Guessing": number(result["baseline"]),
        "Gain": (
            f"{number(metric.sign * result['difference'])}  (95% interval {number(gain_low)} to "
            f"{number(gain_high)})"
        ),
        "Also": ", ".join(others),
    }


def laid_out(headline: str, lines: dict[str, str], result: dict[str, Any]) -> list[Block]:
    """A headline, a table of the lines that say something, and the result's notes."""
    notes = [finding["message"] for finding in result["findings"]]
    notes += [f"{name} failed: {error}" for name, error in result.get("failures", {}).items()]
    notes += [ONE_OF_SEVERAL] * ("candidates" in result and is_one_of_several(result))
    notes += [NO_INTERVAL] * (result["low"] is None)
    return [
        headline,
        [[*line] for line in lines.items() if line[1]],
        "\n".join(f"Note: {note}" for note in notes),
    ]


def size_of(result: dict[str, Any]) -> str:
    """What a model was fitted on."""
    columns = len(result["columns"])
    return f"{result['rows']:,} rows and {columns:,} column{'s' * (columns > 1)}"


def headline_of(result: dict[str, Any]) -> str:
    """The verdict on a model, in a sentence."""
    title = (
        CANDIDATES[name].title if (name := result["model"]) in CANDIDATES else "The searched blend"
    )
    return HEADLINES[result["outcome"]].format(model=title, target=result["target"])


def leaders_of(result: dict[str, Any]) -> list[list[str]]:
    """Headings, then a search's first few trials and any others in its blend."""
    number, trials = number_format(result), enumerate(result["leaderboard"])
    rows = [
        [
            str(own["trial"]),
            own["family"],
            number(own["score"]),
            f"{own['share']:.0%}" * bool(own["share"]),
        ]
        for at, own in trials
        if at < 5 or own["share"]
    ]
    return [["trial", "family", METRICS[result["metric"]].title, "share of the blend"], *rows]


def describe(result: dict[str, Any]) -> list[Block]:
    """What `Model.to_dict` holds, for a person to read."""
    number, candidates, luck = number_format(result), result["candidates"], result["seed_sd"]
    sign, optimism = METRICS[result["metric"]].sign, result["optimism"]
    is_top = max(candidates, key=lambda name: sign * candidates[name]) == result["model"]
    kind = f"{len(result['classes'])} classes" if result["classes"] else "a number"
    lines = {
        **score_lines(result),
        "Candidates": ", ".join(f"{name} {number(score)}" for name, score in candidates.items())
        * ("blend" not in result)
        + "; the simplest that cannot be told from the best is kept" * (not is_top),
        "Blend": ", ".join(
            f"{name} {share:.0%}" for name, share in result.get("blend", {}).items()
        ),
        "Choosing": f"{number(optimism)} is allowed in the score for having chosen"
        if number(optimism) != number(0)
        else "",
        "Seed luck": ""
        if luck is None
        else f"another seed moves one test's score by about {number(luck)}"
        if luck
        else "none",
        "Tested on": result["design"],
        "Fitted on": f"{size_of(result)}, to predict {kind}",
    }
    blocks = laid_out(headline_of(result), lines, result)
    if "leaderboard" not in result:
        return blocks
    opening = (
        f"The best of {len(result['leaderboard']):,} trials, by their scores within the search:"
    )
    return [
        *blocks,
        opening,
        leaders_of(result),
        "The blend, in Python:",
        result["script"].rstrip(),
    ]
