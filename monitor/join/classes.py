"""Gives each class of a model a number, for good."""

from collections import Counter
from typing import Any

import numpy as np

from monitor.columns import Array, Columns, length, take
from monitor.config.model import Model
from monitor.events.batch import Kind
from monitor.events.classes import binary_class, fold_class
from monitor.events.scalars import to_number

_RANK = {"label": 0, "prediction": 1, "config": 2}  # Whose spelling of a class is shown.


class Classes:
    def __init__(self, model: Model, saved: list[Any] | None, limit: int) -> None:
        self._model, self._limit = model, limit
        self._codes: dict[bytes, int] = {folded: code for code, (folded, *_) in enumerate(saved or ())}
        self._spellings: dict[bytes, tuple[int, str]] = {f: (rank, text) for f, rank, text in saved or ()}
        if model.task == "binary":
            given = sorted(model.classes or [0, 1], key=lambda value: binary_class(model, value) or 0)
        else:
            given = [
                *(model.classes or ()),
                *([] if model.labels.default is None else [model.labels.default]),
            ]
        for value in given if model.task != "regression" else ():
            self._codes.setdefault(folded := fold_class(value), len(self._codes))
            spelling = str(value).lower() if isinstance(value, bool) else str(value).strip()
            self._spellings[folded] = _RANK["config"], spelling

    def __len__(self) -> int:
        return len(self._codes)

    @property
    def names(self) -> list[str]:
        """A long spelling is cut, so two may be alike. Those are shown folded."""
        names = {folded: self._spellings.get(folded, (0, folded.decode()))[1] for folded in self._codes}
        uses = Counter(names.values())
        return [name if uses[name] == 1 else folded.decode() for folded, name in names.items()]

    def default(self) -> float | None:
        """The default label, as it stands in a column of labels."""
        if (given := self._model.labels.default) is None:
            return None
        return to_number(given) if self._model.task == "regression" else self.code(given)

    def code(self, value: Any) -> int | None:
        if self._model.task == "binary":
            return None if (found := binary_class(self._model, value)) is None else int(found)
        return self._codes.get(fold_class(value))

    def values(self) -> Array:
        """By code, each class as a formula sees it: folded text, or a number if the classes are ordered."""
        folded = np.array(list(self._codes) or [b"0"])
        return folded.astype(np.float64) if self._model.ordered else folded

    def encode(
        self, predictions: Columns, labels: Columns, spellings: dict[tuple[Kind, bytes], str]
    ) -> tuple[Columns, Columns, dict[Kind, Array]]:
        """Multiclass events with codes for classes, and by kind the records past the limit."""
        sides: dict[Kind, Columns] = {"prediction": predictions, "label": labels}
        encoded, refused = [], {}
        for kind, events in sides.items():
            if length(events):
                codes = self._look_up(events[kind])
                refused[kind] = events["record"][codes < 0]
                events = take(events | {kind: codes}, codes >= 0)
                scored = {
                    self._learn(n[2:].encode()): events.pop(n) for n in list(events) if n.startswith("p:")
                }
                events |= {f"p:{code}": column for code, column in scored.items() if code >= 0}
            encoded.append(events)
        for (kind, folded), text in spellings.items():
            if folded in self._codes:  # The greatest, so that the order of arrival does not choose.
                self._spellings[folded] = max(self._spellings.get(folded, (-1, "")), (_RANK[kind], text))
        return encoded[0], encoded[1], refused

    def adopt(self, saved: list[Any]) -> Array:
        """Learns the classes that another has saved. Returns our code for each of its codes, or -1."""
        codes = np.array([self._learn(folded) for folded, *_ in saved], np.int64)
        for folded, rank, text in saved:
            if folded in self._codes:
                self._spellings[folded] = max(self._spellings.get(folded, (-1, "")), (rank, text))
        return codes

    def _learn(self, folded: bytes) -> int:
        if folded not in self._codes and len(self._codes) >= self._limit:
            return -1
        return self._codes.setdefault(folded, len(self._codes))

    def _look_up(self, texts: Array) -> Array:
        codes = self._known(texts)
        if (codes < 0).any() and len(self._codes) < self._limit:
            distinct, counts = np.unique(texts[codes < 0], return_counts=True)
            for folded in distinct[(-counts).argsort(kind="stable")[: self._limit]].tolist():
                self._learn(folded)
            codes = self._known(texts)
        return codes

    def _known(self, texts: Array) -> Array:
        known = np.array(list(self._codes) or [b""])
        order = known.argsort()
        codes = order[known[order].searchsorted(texts).clip(max=len(known) - 1)]
        return np.where(known[codes] == texts, codes, -1).astype(np.int16)

    def to_save(self) -> list[Any]:
        return [(folded, *self._spellings.get(folded, (-1, folded.decode()))) for folded in self._codes]
