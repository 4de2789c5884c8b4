"""Comparisons and seed studies that start from a raw table, as the commands do."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from truewood.display import Block, Displayed
from truewood.errors import InputError, suggestion
from truewood.estimators.settings import check_values
from truewood.evaluation.arguments import default_metric
from truewood.evaluation.comparing import check_margin, evaluate, named
from truewood.evaluation.comparison import Comparison
from truewood.evaluation.seed_study import SeedStudy, study_seeds
from truewood.files import FilePath
from truewood.finding import Finding
from truewood.resampling.given import design_from
from truewood.workflow.candidates import new_candidate
from truewood.workflow.damage import findings_of
from truewood.workflow.model_lists import build_models, read_model_list
from truewood.workflow.preparing import Options, prepare


@dataclass(frozen=True, repr=False)
class Annotated(Displayed):
    """A result, and the findings about its table."""

    result: Comparison | SeedStudy
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        """Both as plain data."""
        return {**self.result.to_dict(), "findings": [asdict(finding) for finding in self.findings]}

    def _blocks(self) -> list[Block]:
        return [
            *self.result._blocks(),
            "\n".join(f"Note: {finding.message}" for finding in self.findings),
        ]


def shortfall(comparison: Comparison, name: str) -> str | None:
    """Why a model is not shown to be better than every other, or None if it is."""
    if comparison.failures:
        return "{} failed: {}".format(*next(iter(comparison.failures.items())))
    if comparison.interrupted:
        return "The run was interrupted."
    verdicts = (comparison.verdict(name, other) for other in comparison.ranking if other != name)
    return next((str(verdict) for verdict in verdicts if verdict.outcome != "better"), None)


def compare_file(
    table: FilePath,
    target: str,
    model_list: FilePath,
    options: Options,
    margin: float | None,
    required: str | None,
    report: FilePath | None,
) -> tuple[Annotated, str | None]:
    """The comparison, and any way in which the `required` model falls short."""
    check_margin(margin)
    tables = named(read_model_list(model_list))
    if required is not None and required not in tables:
        raise InputError(
            f"{model_list} has no model {required!r}. {suggestion(required, list(tables))}"
        )
    subject = prepare(table, target, options)
    models = build_models(tables, for_classes=subject.metric.for_classes)
    metric = (
        subject.metric
        if options.metric
        else default_metric(models, for_classes=subject.metric.for_classes)
    )
    comparison = evaluate(
        {name: metric.on_own_scale(model) for name, model in models.items()},
        subject.labelled,
        [metric],
        subject.design,
        seed=options.random_state,
        n_jobs=options.n_jobs,
        shown=options.verbose,
        margin=margin,
    )
    result = Annotated(comparison, findings_of(subject, options.random_state))
    if report:
        from truewood.evaluation.reporting import report_comparison

        more = [Path(model_list).name, *([] if margin is None else ["--margin", str(margin)])]
        command = options.command("compare", table, subject.target, *more)
        report_comparison(comparison, report, result.findings, command)
    return result, None if required is None else shortfall(comparison, required)


def seeds_of_file(
    table: FilePath, target: str, candidate: str, splits: int, seeds: int, options: Options
) -> Annotated:
    """A seed study of one of `fit`'s candidates."""
    check_values(splits=splits, seeds=seeds)
    subject, seed = prepare(table, target, options), options.random_state
    design = subject.design if options.holdout else design_from(None, subject.data, seed, splits)
    model = subject.metric.on_own_scale(new_candidate(candidate, subject.metric))
    study = study_seeds(
        model,
        subject.data,
        subject.metric,
        design,
        seeds,
        seed=seed,
        n_jobs=options.n_jobs,
        shown=options.verbose,
    )
    return Annotated(study, findings_of(subject, seed))
