"""Where one side of a model finds each thing that it reads, worked out from the config once."""

import difflib
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from monitor.config.base import KeyProblem
from monitor.config.inputs import Envelope, Input
from monitor.config.model import Model, Task
from monitor.events.batch import Kind
from monitor.events.classes import binary_classes, fold_class, ordered_class
from monitor.events.envelopes import preset
from monitor.events.formula import BUILT_IN, Formula, ModelFormulas, column_name, label_fields
from monitor.events.paths import Field, Origin, Path, array_of, parse_field, rooted
from monitor.events.scalars import to_text
from monitor.events.timestamps import Calendar

STANDARD: dict[Kind, tuple[str, ...]] = {
    "prediction": (
        "id",
        "timestamp",
        "model",
        "version",
        "variant",
        "shadow",
        "prediction",
        "score",
        "probabilities",
    ),
    "label": ("id", "timestamp", "model", "label"),
}
_parse = lru_cache(maxsize=4096)(parse_field)


@dataclass(frozen=True)
class Layout:
    """How events become columns. Models with equal layouts are read together."""

    kind: Kind
    task: Task
    arrays: Field  # Those whose items are the events; empty if a record is one event.
    id: tuple[Field, ...]
    timestamp: Field
    calendar: Calendar
    answer: Field  # The prediction or the label.
    score: Field
    probabilities: Field
    class_fields: tuple[tuple[bytes, Field], ...]  # Where `probabilities` is a map of class to path.
    shadow: Field
    columns: tuple[tuple[str, Field], ...]  # The segment:, feature:, number: and text: columns.
    classes: tuple[tuple[bytes, str], ...]  # Folded and as written. Binary: the negative, then the positive.
    ordered: bool
    threshold: float
    primary: Formula | None
    unkept: frozenset[str]  # Columns that only `primary` reads.

    @property
    def answers(self) -> list[Field]:
        """An event that has none of these is not of this kind."""
        fields = [self.answer, self.score, self.probabilities, *dict(self.class_fields).values()]
        return [field for field in fields if field]

    @property
    def fields(self) -> list[Field]:
        return [*self.id, self.timestamp, self.shadow, *self.answers, *dict(self.columns).values()]


@dataclass(frozen=True, eq=False)
class Reading:
    """One side of one model."""

    model: str
    topics: list[str]
    envelope: Envelope | None
    layout: Layout
    addressee: Field  # The event's `model`.
    where: dict[Field, frozenset[str]]

    @property
    def paths(self) -> set[Path]:
        return {path for field in (*self.layout.fields, self.addressee, *self.where) for path in field}


def match_text(value: object) -> str:
    """The form in which `where` and `model` compare values."""
    text = to_text(value).strip()
    return text.lower() if text.lower() in ("true", "false") else text


def readings(model: Model) -> list[Reading]:
    """Raises KeyProblem."""
    formulas = ModelFormulas(model)
    return [_Side(model, kind, formulas).reading() for kind in STANDARD]


class _Side:
    def __init__(self, model: Model, kind: Kind, formulas: ModelFormulas) -> None:
        self.model, self.kind, self.formulas = model, kind, formulas
        self.given: Input = model.predictions if kind == "prediction" else model.labels
        self.preset = preset(self.given.envelope, kind)
        self.fields = {**self.preset.fields, **self.preset.answer(model, kind), **self.given.fields}
        self.root: Field = ((Origin.VALUE,),)
        self.root = self.resolve("root", self.preset.root or "$")
        if self.given.root is not None:  # Inside the envelope, if there is one.
            self.root = self.resolve("root", self.given.root)

    def problem(self, key: str, message: str) -> KeyProblem:
        return KeyProblem(f"{self.kind}s.{key}", message)

    def resolve(self, key: str, text: object) -> Field:
        if not isinstance(text, str):
            raise self.problem(key, "takes one path. For the first of several that has a value, write a | b.")
        try:
            return self.rooted(_parse(text))
        except ValueError as error:
            raise self.problem(key, str(error)) from None

    def rooted(self, field: Field) -> Field:
        return rooted(field, self.root)

    def field(self, name: str) -> Field:
        if name in self.fields:
            return self.resolve(f"fields.{name}", self.fields[name])
        paths = self.rooted(((Origin.EVENT, name),))
        try:  # A name may itself be a path.
            paths = tuple(dict.fromkeys(paths + self.rooted(_parse(name))))
        except ValueError:
            return paths
        # What the items of a batch share, such as its timestamp, stands once beside them.
        if name not in ("id", *BUILT_IN, "probabilities"):
            for array in filter(None, map(array_of, self.root)):
                paths += ((*array[:-1], name),) if len(array) > 1 and isinstance(array[-1], str) else ()
        return paths

    def reading(self) -> Reading:
        where: dict[Field, frozenset[str]] = {}
        for text, wanted in {**self.preset.where, **self.given.where}.items():
            values = frozenset(map(match_text, wanted if isinstance(wanted, list) else [wanted]))
            if not values:
                raise self.problem(f"where.{text}", "lists no value, so nothing would be read. Add one.")
            key = f"where.{text}"
            where[
                self.field(text) if isinstance(self.given.fields.get(text), str) else self.resolve(key, text)
            ] = values
        addressee = self.field("model")
        if match_text(self.model.name) not in where.get(addressee, {match_text(self.model.name)}):
            addressee = ()  # The events know the model by another name, and `where` picks them.
        reading = Reading(
            self.model.name, self.given.topics, self.given.envelope, self.layout(), addressee, where
        )
        if not reading.layout.arrays and any(map(array_of, reading.paths)):
            fix = f"Put [*] in the path of the {self.kind} too, or take one item with [0]."
            raise self.problem("fields", f"a path has [*], but each record holds one {self.kind}. {fix}")
        self.check_names()
        return reading

    def layout(self) -> Layout:
        model, predicts = self.model, self.kind == "prediction"
        by_class = self.fields.get("probabilities")
        spread = predicts and model.task == "multiclass"
        class_fields = self.class_fields(by_class) if spread and isinstance(by_class, dict | list) else {}
        answer = self.field(self.kind)
        score = self.field("score") if predicts and model.task == "binary" else ()
        probabilities = self.field("probabilities") if spread and not class_fields else ()
        others = [path for field in (score, probabilities, *class_fields.values()) for path in field]
        if self.kind not in self.fields and any(path[: len(own)] == own for own in answer for path in others):
            answer = ()  # The field of that name is, or holds, the score.
        leads = [self.root, answer, score, probabilities, *class_fields.values()]
        arrays = next(filter(None, (tuple(filter(None, map(array_of, field))) for field in leads)), ())
        primary = self.formulas.primary if predicts else None
        kept = self.formulas.prediction_columns if predicts else self.formulas.label_columns
        inputs = primary.inputs.items() if primary else ()
        unkept = {column_name(name, type_) for name, type_ in inputs if name not in BUILT_IN} - kept
        return Layout(
            kind=self.kind,
            task=model.task,
            arrays=arrays,
            id=self.id(),
            timestamp=self.field("timestamp"),
            calendar=self.calendar(),
            answer=answer,
            score=score,
            probabilities=probabilities,
            class_fields=tuple(class_fields.items()),
            shadow=self.field("shadow") if predicts else (),
            columns=tuple((name, self.field(name.partition(":")[2])) for name in self.columns(kept | unkept)),
            classes=self.classes(),
            ordered=model.ordered,
            threshold=model.threshold if predicts else 0.5,
            primary=primary,
            unkept=frozenset(unkept),
        )

    def columns(self, of_formulas: set[str]) -> list[str]:
        from_label = label_fields(self.model)
        mine = [name for name in self.model.segment_names if (name in from_label) == (self.kind == "label")]
        for i, name in enumerate(self.model.features):
            if name in from_label:
                raise KeyProblem(
                    f"features[{i}]", f"`{name}` comes with the label, so it is no input. Remove it."
                )
        features = self.model.features if self.kind == "prediction" else []
        return [
            *(f"segment:{name}" for name in mine),
            *(f"feature:{name}" for name in features),
            *sorted(of_formulas),
        ]

    def id(self) -> tuple[Field, ...]:
        parts = self.fields.get("id")
        if isinstance(parts, list) and parts:
            return tuple(self.resolve(f"fields.id[{i}]", part) for i, part in enumerate(parts))
        return (self.field("id"),)

    def calendar(self) -> Calendar:
        pattern = self.given.timestamp_format
        if pattern is not None and pattern != "epoch":
            try:
                moment = datetime(2024, 11, 23, tzinfo=UTC)
                sound = datetime.strptime(moment.strftime(pattern), pattern).year == moment.year
            except Exception:  # A repeated directive surfaces as re.error.
                sound = False
            if not sound:
                raise self.problem("timestamp_format", "gives no date. Write one like %d/%m/%Y %H:%M:%S.")
        return Calendar(self.model.timezone, pattern)

    def classes(self) -> tuple[tuple[bytes, str], ...]:
        if self.model.task == "binary":
            classes = binary_classes(self.model)
            return tuple((name, "") for name in sorted(classes, key=classes.__getitem__))
        fold = ordered_class if self.model.ordered else fold_class
        by_class = self.fields.get("probabilities")
        names = by_class if isinstance(by_class, dict) else self.model.classes or ()
        return tuple((fold(name), to_text(name).strip()) for name in names)

    def class_fields(self, given: dict[str, str] | list[str]) -> dict[bytes, Field]:
        classes = [name for name, _ in self.classes()]
        if not all(classes) or len(set(classes)) != len(given) or len(given) < 2:
            fix = "Map each of two or more classes, once, to its path: {cat: p_cat, dog: p_dog}."
            raise self.problem("fields.probabilities", f"does not give one path for each class. {fix}")
        paths = given.values() if isinstance(given, dict) else given
        return {
            name: self.resolve("fields.probabilities", path)
            for name, path in zip(classes, paths, strict=True)
        }

    def check_names(self) -> None:
        """A mapping that nothing reads is refused if it looks like a slip, which would silently lose data."""
        model, standard = self.model, STANDARD[self.kind]
        columns = self.formulas.prediction_columns | self.formulas.label_columns
        read = {*model.segments, *model.features, *self.given.where, *(c.partition(":")[2] for c in columns)}
        read.update(self.formulas.primary.inputs if self.formulas.primary else ())
        for name, path in self.given.fields.items():
            key = f"fields.{name}"
            if self.kind == "label" and name not in standard and name in STANDARD["prediction"]:
                raise self.problem(key, "belongs to predictions. Move it under `predictions.fields`.")
            if self.kind == "label" and name not in standard and name in model.predictions.fields:
                raise self.problem(key, "is mapped under `predictions` too. Give one of them another name.")
            if self.kind == "prediction" and name == "label":
                raise self.problem(key, "belongs to labels. Move it under `labels.fields`.")
            if name == "probabilities" and model.task != "multiclass":
                fix = 'A binary model takes a score: {score: "probabilities[1]"}.'
                raise self.problem(key, f"is for multiclass models. {fix}")
            if name not in standard and name not in read:
                self.resolve(key, path)
                unmapped = [other for other in standard if other not in self.given.fields]
                for meant in difflib.get_close_matches(name.lower(), unmapped, n=1, cutoff=0.75):
                    raise self.problem(
                        key, f"nothing reads this name. Did you mean {meant!r}? If not, remove it."
                    )
