"""The parts of a report that a comparison fills."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import truewood
from truewood.display import number_format
from truewood.evaluation.comparison import BASELINE, ONE_OF_SEVERAL, Comparison, is_one_of_several
from truewood.files import FilePath
from truewood.finding import Finding
from truewood.pictures import scores
from truewood.pictures.page import Exhibit, Opening, Section, write_page

MOST_FINDINGS = 3
_ANSWERS = {"better": "Yes", "worse": "It is worse", "equivalent": "Too small to matter"}
_GLOSSES = {
    "brier": "The Brier score is the mean squared error of the probabilities.",
    "log_loss": "The log loss punishes wrong answers that were given with confidence.",
    "rmse": "The RMSE is the size of a typical error, with large ones counting for more.",
    "rmsle": "The RMSLE is roughly the size of a typical error as a share of the true value.",
    "mae": "The MAE is the mean size of an error.",
}
_SERIOUS = {
    "target_leak": "A column gives the answer away, and was left out.",
    "group_structure": "Rows come in groups, so an ordinary test would flatter any model.",
    "duplicates": "Many rows are copies, so an ordinary test would flatter any model.",
    "time_structure": "The rows change in order, so an ordinary test would flatter any model.",
}


def opening_for(
    comparison: Comparison,
    result: dict[str, Any],
    findings: Sequence[Finding],
    *,
    subject: str,
    verdict: str,
    lead: str,
) -> Opening:
    """One model against guessing. A serious finding takes the place of the `verdict`."""
    number, judge = number_format(result), comparison.judge
    low, high = sorted(judge.sign * result[f"difference_{end}"] for end in ("low", "high"))
    interval = (
        "no interval: one row outweighs the rest"
        if result["low"] is None
        else f"95% interval {number(result['low'])} to {number(result['high'])}"
    )
    gain = f"a gain of {number(judge.sign * result['difference'])}"
    figures = [
        (f"Expected {judge.title}", number(result["score"]), f"{interval}; {judge.direction}"),
        ("Guessing gets", number(result["baseline"]), "without looking at any column"),
        (
            "Is the gain real?",
            _ANSWERS.get(result["outcome"], "Not shown"),
            f"{gain}; 95% interval {number(low)} to {number(high)}",
        ),
    ]
    doubt = ONE_OF_SEVERAL * is_one_of_several(result)
    lead = " ".join(filter(None, [doubt, lead, _GLOSSES.get(judge.name)]))
    messages = [finding.message for finding in findings[:MOST_FINDINGS]]
    if serious := [finding for finding in findings if finding.is_serious]:
        lead = f"The figures below allow for that. {verdict} {lead}"
        return Opening(subject, _SERIOUS[serious[0].kind], "serious", lead, figures, messages)
    tone = "good" if result["outcome"] == "better" else "doubtful"
    return Opening(subject, verdict, tone, lead, figures, messages)


def comparison_sections(comparison: Comparison, model: str, choice: str = "") -> list[Section]:
    """The scores, any account of the `choice` of one `model`, and how it differs from the rest."""
    verdicts = [comparison.verdict(model, other) for other in comparison.ranking if other != model]
    exhibits = [
        Exhibit(
            "A dot for each test, and a line at the mean.", partial(comparison.plot, "violins")
        ),
        Exhibit("The same scores, counted.", partial(comparison.plot, "histograms")),
    ]
    tests = len(comparison.records[model].scores)
    return [
        Section(
            "How did each model score?",
            [
                f"Each was tested on rows that it had not seen, by {comparison.design}. The "
                "baseline is the best guess that ignores every column.",
                choice,
                *comparison.notes,
            ],
            exhibits[: 1 + (tests >= 20)],
            comparison.tabulated(),
        ),
        Section(
            "Are the differences real?",
            [verdict.sentence for verdict in verdicts],
            [
                Exhibit(
                    "Models are paired on the same rows. A filled dot is a real difference.",
                    lambda ax: scores.differences(ax, verdicts, comparison.judge.title),
                )
            ],
        ),
    ]


def other_findings(findings: Sequence[Finding]) -> list[Section]:
    """Those that the first screen has no room for."""
    rest = [finding.message for finding in findings[MOST_FINDINGS:]]
    return [Section("What else was noticed?", rest)] if rest else []


def reproduction(command: str, version: str, seed: int | None) -> Section:
    """How to get the same figures again."""
    seeded = "" if seed is None else f", with seed {seed}"
    return Section("How can this be repeated?", [f"By truewood {version}{seeded}."], code=command)


def report_comparison(
    comparison: Comparison, path: FilePath, findings: Sequence[Finding] = (), command: str = ""
) -> None:
    """Write the report of a comparison."""
    best, *rest = [name for name in comparison.ranking if name != BASELINE]
    result = comparison.against_baseline(best)
    level = [other for other in rest if comparison.verdict(best, other).outcome != "better"]
    if result["outcome"] != "better":
        verdict = "No model is shown to be better than guessing."
    elif level:
        verdict = f"{best} beats guessing, but is not shown to beat {level[0]}."
    else:
        verdict = f"{best} is better than {'every other model, and than ' * bool(rest)}guessing."
    subject = f"A comparison of {len(rest) + 1} model{'s' * bool(rest)} and a baseline"
    lead = f"The figures are those of {best}, which scored best."
    write_page(
        path,
        opening_for(comparison, result, findings, subject=subject, verdict=verdict, lead=lead),
        [
            *comparison_sections(comparison, best),
            *other_findings(findings),
            reproduction(command, truewood.__version__, comparison.seed),
        ],
    )
