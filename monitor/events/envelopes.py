"""Well-known wrappings, each as the `root`, `where` and `fields` that a user could have written."""

from dataclasses import dataclass, field

from monitor.config.inputs import Envelope, Scalar
from monitor.config.model import Model
from monitor.events.batch import Kind


@dataclass(frozen=True)
class Preset:
    root: str | None = None
    where: dict[str, list[Scalar]] = field(default_factory=dict)
    fields: dict[str, str | list[str]] = field(default_factory=dict)


def preset(envelope: Envelope | None, model: Model, kind: Kind) -> Preset:
    match envelope:
        case "connect":
            return Preset("$.connect()")
        case "debezium":
            return Preset(
                "$.connect().after",
                {"$.connect().op": ["c", "u", "r"]},
                {"timestamp": "timestamp | $.connect().source.ts_ms"},
            )
        case "cloudevents":
            return Preset(
                _CLOUD_DATA,
                fields={"id": f"id | {_attribute('id')}", "timestamp": f"timestamp | {_attribute('time')}"},
            )
        case "kserve":
            fields = _output(model, kind, "predictions[*]", "outputs[0][*]")
            return Preset(
                _CLOUD_DATA,
                {_attribute("type"): ["org.kubeflow.serving.inference.response"]},
                fields | {"id": [_attribute("id"), "$index"], "timestamp": _attribute("time"), "version": "model_version"},
            )
        case "open_inference":
            fields = _output(model, kind, "outputs[0][*]")
            return Preset(fields=fields | {"id": ["$headers.x-request-id | id", "$index"], "version": "model_version"})
        case "sagemaker" if kind == "label":
            fields = _output(model, kind, "groundTruthData.captured()[*]")
            return Preset(fields=fields | {"id": ["eventMetadata.eventId", "$index"]})
        case "sagemaker":
            output = "captureData.endpointOutput.captured()"
            fields = _output(model, kind, f"{output}.predictions[*]", f"{output}[*]")
            identity = ["eventMetadata.inferenceId | eventMetadata.eventId", "$index"]
            return Preset(fields=fields | {"id": identity, "timestamp": "eventMetadata.inferenceTime"})
    return Preset()


_CLOUD_DATA = "$.data | $.data_base64.base64() | $"  # Structured mode, then binary mode.


def _attribute(name: str) -> str:
    return f"$headers.ce_{name} | $.{name}"


def _output(model: Model, kind: Kind, *rows: str) -> dict[str, str | list[str]]:
    """What a row of a model server's answer is, unless the config says."""
    if kind == "label":
        return {"label": " | ".join(rows)}
    if model.predictions.fields.keys() & {"prediction", "score", "probabilities"}:
        return {}
    if model.task == "binary":
        return {"score": " | ".join(f"{row}.positive()" for row in rows)}
    return {"probabilities" if model.classes else "prediction": " | ".join(rows)}
