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
    rows: tuple[str, ...] = ()  # Where a model server may have put the rows of its answer.

    def answer(self, model: Model, kind: Kind) -> dict[str, str]:
        """What a row is, unless the config says."""
        if not self.rows:
            return {}
        if kind == "label":
            return {"label": " | ".join(self.rows)}
        if model.predictions.fields.keys() & {"prediction", "score", "probabilities"}:
            return {}
        if model.task == "binary":
            return {"score": " | ".join(f"{row}.positive()" for row in self.rows)}
        return {"probabilities" if model.classes else "prediction": " | ".join(self.rows)}


def preset(envelope: Envelope | None, kind: Kind) -> Preset:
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
            return Preset(
                _CLOUD_DATA,
                {_attribute("type"): ["org.kubeflow.serving.inference.response"]},
                {
                    "id": [_attribute("id"), "$index"],
                    "timestamp": _attribute("time"),
                    "version": "model_version",
                },
                ("predictions[*]", "outputs[0][*]"),
            )
        case "open_inference":
            return Preset(
                fields={"id": ["$headers.x-request-id | id", "$index"], "version": "model_version"},
                rows=("outputs[0][*]",),
            )
        case "sagemaker" if kind == "label":
            return Preset(
                fields={"id": ["eventMetadata.eventId", "$index"]}, rows=("groundTruthData.captured()[*]",)
            )
        case "sagemaker":
            output = "captureData.endpointOutput.captured()"
            return Preset(
                fields={
                    "id": ["eventMetadata.inferenceId | eventMetadata.eventId", "$index"],
                    "timestamp": "eventMetadata.inferenceTime",
                },
                rows=(f"{output}.predictions[*].score", f"{output}.predictions[*]", f"{output}[*]"),
            )
    return Preset()


_CLOUD_DATA = "$.data | $.data_base64.base64() | $"  # Structured mode, then binary mode.


def _attribute(name: str) -> str:
    return f"$headers.ce_{name} | $.{name}"
