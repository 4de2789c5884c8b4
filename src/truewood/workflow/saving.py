"""Save and load models. A model file holds only numbers and text, so loading one runs no code."""

from dataclasses import asdict, fields
from typing import Any

from truewood.errors import needing
from truewood.estimators.base import Estimator
from truewood.evaluation.comparison import Comparison
from truewood.files import FilePath, replacing
from truewood.finding import Finding
from truewood.storage.container import open_container, write_container
from truewood.storage.estimators import describe_estimator, rebuild_estimator
from truewood.storage.packing import Tensors
from truewood.workflow.insights import Insights
from truewood.workflow.model import Model


def save(model: Model | Estimator, path: FilePath) -> None:
    """Save what `fit` returned, or a fitted truewood estimator."""
    tensors: Tensors = {}
    estimator = model.estimator if isinstance(model, Model) else model
    description = {"estimator": describe_estimator(estimator, tensors)}
    if isinstance(model, Model):
        description["workflow"] = {
            **{
                field.name: getattr(model, field.name)
                for field in fields(model)
                if field.name != "estimator"
            },
            "evaluation": asdict(model.evaluation),
            "insights": model.insights and asdict(model.insights),
            "findings": [asdict(finding) for finding in model.findings],
        }
    write_container(path, description, tensors)


def load(path: FilePath) -> Any:
    """Load what `save` wrote. A damaged or newer file raises `ValueError` with the cause."""
    with open_container(path) as (description, tensors):
        estimator = rebuild_estimator(description["estimator"], tensors)
        if (workflow := description.get("workflow")) is None:
            return estimator
        evaluation = Comparison.from_fields(workflow.pop("evaluation"))
        findings = [Finding(**finding) for finding in workflow.pop("findings")]
        workflow["insights"] = (kept := workflow.get("insights")) and Insights(**kept)
        return Model(estimator=estimator, evaluation=evaluation, findings=findings, **workflow)


def to_onnx(model: Model | Estimator, path: FilePath) -> None:
    """Write trees, forests, boosting or a linear model as ONNX. docs/scaling.md has the inputs."""
    with needing("onnx"):
        from truewood.exporting.models import as_onnx
    estimator = model.estimator if isinstance(model, Model) else model
    contents = as_onnx(estimator, is_logged=isinstance(model, Model) and model.log_target)
    with replacing(path) as file:
        file.write(contents)
