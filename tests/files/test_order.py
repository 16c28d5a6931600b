"""Rows in any order become slices in time order, through sorted runs on disk."""

import numpy as np
import polars as pl
import pytest

from monitor.columns import concat, length
from monitor.config.load import parse_config
from monitor.errors import MonitorError
from monitor.sources.files import formats, read_in_time_order, sorting
from monitor.times import SECOND
from tests.events.decoding import NOW, model

CONFIG = parse_config({"models": [model("regression")]})


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(sorting, "RUN_BYTES", 100_000)
    monkeypatch.setattr(sorting, "SLICE_EVENTS", 1000)
    monkeypatch.setattr(sorting, "_STRIDE", 16)
    monkeypatch.setattr(formats, "_CELLS", 1)


def write(folder, seconds):
    rows = np.arange(len(seconds))
    pl.DataFrame({"id": rows, "timestamp": NOW + seconds, "prediction": rows}).write_parquet(folder / "p")
    return [("p", folder / "p")]


@pytest.mark.parametrize("instants", [1, 3, 100_000])
def test_slices_are_small_and_in_order_and_ties_keep_the_files_order(tmp_path, instants):
    seconds = np.random.default_rng(1).integers(0, instants, 20_000)
    slices, parts, start = list(read_in_time_order(CONFIG, write(tmp_path, seconds))), [], 0
    for piece in slices:
        for batch in piece.batches.values():
            assert start <= batch.predictions["time"].min() <= batch.predictions["time"].max() <= piece.end
            parts.append(batch.predictions)
        assert piece.end >= start
        start = piece.end
    assert concat(parts)["prediction"].tolist() == seconds.argsort(kind="stable").tolist()
    assert max(map(length, parts)) < 5000
    assert start == (NOW + seconds.max()) * SECOND + 1


def test_events_at_or_after_now_are_not_read(tmp_path):
    inputs = write(tmp_path, np.array([2, 0, 1]))
    (piece,) = read_in_time_order(CONFIG, inputs, (NOW + 1) * SECOND)
    assert piece.batches["m"].predictions["prediction"].tolist() == [1]
    (piece,) = read_in_time_order(CONFIG, inputs, NOW * SECOND)
    assert (piece.batches, piece.notes[0][:18]) == ({}, "no event is before")


def test_an_unknown_topic_or_file_is_named(tmp_path):
    with pytest.raises(MonitorError, match="no model reads the topic 'pp'"):
        list(read_in_time_order(CONFIG, [("pp", tmp_path)]))
    with pytest.raises(MonitorError, match="gone: there is no such file"):
        list(read_in_time_order(CONFIG, [("p", tmp_path / "gone")]))
