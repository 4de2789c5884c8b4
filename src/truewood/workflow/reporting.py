"""The report of a model from `fit`."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from truewood.display import brief, number_format, shortened
from truewood.errors import listing
from truewood.evaluation.reporting import (
    comparison_sections,
    opening_for,
    other_findings,
    reproduction,
)
from truewood.evaluation.seed_study import moves_of
from truewood.explaining.sketch import as_text
from truewood.files import FilePath
from truewood.forks import require_threads
from truewood.pictures import effects, scores, trees
from truewood.pictures.page import Exhibit, Section, write_page
from truewood.workflow import wording
from truewood.workflow.insights import Insights

if TYPE_CHECKING:
    from truewood.workflow.model import Model

_MOST_COLUMNS_LISTED = 500


def _choice(model: "Model") -> str:
    number, best = number_format(model.to_dict()), model.evaluation.ranking[0]
    simpler = f"{model.name} was kept: it is the simplest that cannot be told from the best. "
    allowed = f"The score at the top allows {number(model.optimism)} for the luck of being chosen."
    text = simpler * (best not in (model.name, "baseline")) + allowed * (
        number(model.optimism) != number(0)
    )
    return text[:1].upper() + text[1:]


def _luck(model: "Model", insights: Insights) -> list[Section]:
    own, title = np.array(model.evaluation.records[model.name].scores), model.evaluation.judge.title
    if np.isfinite(own).sum() < 2 or math.isnan(model.seed_sd):
        return []
    spread = math.hypot(*(own[np.isfinite(own)] - np.nanmean(own))) / math.sqrt(len(own) - 1)
    moves = moves_of(np.array(insights.reseeded)) | {"another split": own - np.nanmean(own)}
    seed = (
        f"Another seed moves it by about {brief(model.seed_sd, 2)}."
        if model.seed_sd
        else "The seed changes nothing."
    )
    sentence = (
        f"From one test to another, the {title} moves by about {brief(spread, 2)}. {seed} The "
        "interval at the top allows for both, which the score of any one test would not."
    )
    caption = "The same model, tested on other rows or fitted with another seed."
    exhibit = Exhibit(caption, lambda ax: scores.luck(ax, moves, title))
    return [Section("How much of the score is luck?", [sentence], [exhibit])]


def _importance(insights: Insights) -> Section:
    require_threads()
    ranking = insights.ranking()
    sure = [shortened(name, 40) for name in ranking.filter(ranking["low"] > 0)["column"]]
    finding = f"It leans most on {listing(sure[:3])}." if sure else "No column clearly matters."
    method = (
        "Each column was shuffled in turn, on rows that the model had not seen. Columns that say "
        "the same thing cover for each other, and so look smaller."
    )
    exhibit = Exhibit("The black lines are 95% intervals.", partial(ranking.plot, top=12))
    return Section("Which columns matter?", [f"{finding} {method}"], [exhibit])


def _swing(summary: dict[str, Any]) -> str:
    """What a picture of dependence shows, in a sentence."""
    (label, curve), *others = summary["curves"].items()
    figure = "{:.0%}".format if summary["is_share"] else brief
    values = [v.partition("T")[0] if summary["kind"] == "date" else v for v in summary["grid"]]
    ends = np.argmin(curve), np.argmax(curve)
    low, high = (f"{shortened(values[at], 60)} ({figure(curve[at])})" for at in ends)
    what = f"the chance of {shortened(label, 20)} is " * bool(others)
    return f"{shortened(summary['column'], 40)}: {what}lowest at {low}, and highest at {high}."


def _dependence(insights: Insights) -> list[Section]:
    exhibits = [
        Exhibit(_swing(s), partial(effects.dependence, summary=s)) for s in insights.dependence
    ]
    has_bands = any(len(summary["curves"]) == 1 for summary in insights.dependence)
    method = (
        "The mean prediction as one column is set to each value, with the others left as they are."
        + (
            " The band holds four rows in five."
            if has_bands
            else " The classes that move most are shown."
        )
        + " This shows what the model has learned, not what causes what."
    )
    return [Section("How do they move the prediction?", [method], exhibits)] if exhibits else []


def _errors(insights: Insights) -> Section:
    diagnosis = insights.diagnosis()
    captions = {
        "predicted": "Larger dots hold more rows. Dashes show the mean ends of the intervals."
    }
    if diagnosis.classes:
        captions = {
            "confusion": "The diagonal holds the rows that it got right.",
            "calibration": "On the diagonal, probabilities can be taken at face value.",
        }
    exhibits = [Exhibit(text, partial(diagnosis.plot, kind)) for kind, text in captions.items()]
    return Section("Where does it err?", [diagnosis.sentence()], exhibits, diagnosis.tabulated())


def _tree(insights: Insights) -> Section:
    caption = "Each node has its rows, its prediction and its error."
    outline = as_text(insights.tree, indent="  ")
    return Section(
        "What would a few simple rules say?",
        ["A shallow tree on the same rows: far cruder than the model, but it can be read."],
        [
            Exhibit(
                caption,
                lambda ax: trees.tree(ax, insights.tree),
                outline * (len(insights.tree) > 7),
            )
        ],
    )


def _readings(insights: Insights) -> Section:
    table = [
        ["column", "read as", "format", "blanks", "used"],
        *insights.readings[:_MOST_COLUMNS_LISTED],
    ]
    if not any(row[2] for row in table[1:]):
        table = [row[:2] + row[3:] for row in table]
    unlisted = len(insights.readings) + 1 - len(table)
    more = [f"The first {_MOST_COLUMNS_LISTED} are listed, and {unlisted:,} are not."] * bool(
        unlisted
    )
    return Section("How were the columns read?", more, table=table)


def report_model(model: "Model", path: FilePath) -> None:
    """Write it."""
    result, insights = model.to_dict(), model.insights
    others = wording.score_lines(result)["Also"]
    opening = opening_for(
        model.evaluation,
        result,
        model.findings,
        subject=f"Predicting {shortened(model.target, 60)} from {wording.size_of(result)}",
        verdict=wording.headline_of({**result, "target": shortened(model.target, 60)}),
        lead=f"Every score comes from rows that it had not seen{f': {others}' * bool(others)}.",
    )
    sections = comparison_sections(model.evaluation, model.name, _choice(model))
    if "leaderboard" in result:
        tried = f"It made {len(result['leaderboard']):,} trials, whose own scores flatter them."
        table, script = wording.leaders_of(result), result["script"]
        sections += [Section("What did the search find?", [tried], table=table, code=script)]
    if insights:
        sections += [*_luck(model, insights), _importance(insights), *_dependence(insights)]
        sections += [_errors(insights), _tree(insights)]
    sections += other_findings(model.findings)
    if insights:
        sections += [
            _readings(insights),
            reproduction(insights.command, insights.version, model.evaluation.seed),
        ]
    write_page(path, opening, sections)
