"""The state directory, and what a changed config keeps."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from monitor.errors import StateError
from monitor.join import memory
from monitor.state.codec import pack, unpack
from monitor.state.store import Store
from tests.core import oracle, streams
from tests.core.streams import NOW, config
from tests.core.test_join import DAY, HOUR, said, truth


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def saved(drive, tmp_path):
    driver = drive(config("binary"), path=tmp_path)
    driver.send([said(i, 60) for i in range(50)])
    driver.advance(NOW).checkpoint()
    driver.store.close()
    return tmp_path


def test_a_second_process_is_refused(tmp_path):
    with Store(tmp_path), pytest.raises(StateError, match="another process"):
        Store(tmp_path)


def newer(folder):
    with closing(sqlite3.connect(folder / "checkpoint.db")) as db:
        db.execute("PRAGMA user_version=99")


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


@pytest.mark.parametrize(
    "harm, message",
    [
        (newer, "format 99"),
        (lambda folder: (folder / "checkpoint.db").write_bytes(b"x" * 5000), "damaged"),
        (lambda folder: (folder / "checkpoint.db").unlink(), "missing"),
        (lambda folder: next((folder / "rows").iterdir()).write_bytes(b"x"), "cut short"),
        (lambda folder: flip(next((folder / "rows").iterdir())), "checksum"),
    ],
)
def test_harmed_state_is_refused_and_left_alone(drive, saved, harm, message):
    harm(saved)
    before = contents(saved)
    with pytest.raises(StateError, match=message):
        drive(config("binary"), path=saved)
    assert before.items() <= contents(saved).items()


def test_many_sealed_files_are_found_again_after_a_restart(drive, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "MAX_ROWS", 300)
    stream = streams.payments(np.random.default_rng(1), 1500)
    driver = drive(stream.model, path=tmp_path)
    driver.send(stream.predictions)
    driver.checkpoint()
    driver.restart()
    driver.send(labels=stream.labels[::50])
    driver.send(labels=stream.labels)
    assert oracle.differences(driver.advance(NOW).series(), stream.expected()) == []
    driver.advance(NOW + 3 * DAY).checkpoint()
    assert not list((tmp_path / "rows").iterdir())


class TestChangedConfig:
    fee = {"name": "fee", "unit": "dollars", "value": "fee * label"}  # noqa: RUF012
    floor = {"name": "Floor", "metric": "accuracy", "below": 0.9, "min_samples": 1}  # noqa: RUF012

    @pytest.fixture
    def driver(self, drive, tmp_path):
        driver = drive(self.model(), path=tmp_path)
        driver.send(
            [said(i, 600, fee=2, tip=5, shop="a", town="x") for i in range(3)],
            [truth(0, 500), truth(1, 500, 0)],
        )
        driver.advance(NOW).checkpoint()
        return driver

    def model(self, **changes):
        return config(
            "binary", **({"outcomes": [self.fee], "segments": ["shop"], "alerts": [self.floor]} | changes)
        )

    def go_on(self, driver):
        """Corrects an old pair, labels an old prediction, and adds a whole new pair."""
        driver.send([said(3, -10, fee=2, tip=5, shop="a", town="x")], [truth(i, -20) for i in (1, 2, 3)])
        driver.advance(NOW + 60)

    def test_new_parts_start_afresh_beside_the_old(self, driver):
        outcomes = [self.fee, self.fee | {"name": "double", "value": "2 * fee * label"}]
        driver.restart(self.model(outcomes=outcomes, segments=["shop", "town"], windows=["60m", "24h"]))
        self.go_on(driver)
        assert [driver.value("pairs", window=window) for window in ("60m", "24h")] == [4, 2]
        assert [driver.value("outcome", outcome=name) for name in ("fee", "double")] == [8, 8]
        assert [driver.value("segment_pairs", segment=name) for name in ("shop", "town")] == [4, 1]
        assert driver.value("segment_accuracy", segment="town") == 1

    def test_a_field_read_from_elsewhere_is_another_field(self, driver):
        driver.reconfigure(self.model(predictions={"fields": {"fee": "tip", "shop": "town"}}))
        self.go_on(driver)
        assert (driver.value("pairs"), driver.value("outcome"), driver.value("outcome_skipped")) == (4, 5, 1)
        assert [
            labels["value"]
            for labels, _ in driver.model.snapshot().select("model_segment_pairs", window="1h")
        ] == ["x"]

    def test_an_outcome_with_a_new_field_has_no_daily_figure_until_all_waiting_predictions_have_it(
        self, driver
    ):
        driver.restart(self.model(outcomes=[self.fee | {"value": "tip * label"}]))
        self.go_on(driver)
        assert driver.advance(NOW + 2 * HOUR).value("outcome_per_day", window="1h") is None
        assert driver.advance(NOW + 8 * DAY).value("outcome_per_day", window="1h") == 0

    @pytest.mark.parametrize("change", [{"wait": "1h"}, {"fields": {"label": "verdict"}}])
    def test_another_join_starts_the_model_afresh(self, driver, change):
        driver.model.shelf.shelf("source").put("offsets", 7)
        driver.reconfigure(self.model(labels=change))
        assert driver.advance(NOW).value("pairs") == 0
        assert driver.model.shelf.shelf("source").get("offsets") is None
        assert [(t.alert, t.state) for t in driver.pipeline.take_retired()] == [("Floor", "resolved")]

    def test_a_new_limit_is_the_same_alert(self, driver):
        driver.restart(self.model(alerts=[self.floor | {"below": 0.8}], labels={"lateness": "2d"}))
        assert driver.pipeline.take_retired() == []
        assert (
            len(driver.advance(NOW + 5).alerts("Floor")) == driver.value("alert_firing", alert="Floor") == 1
        )

    def test_a_removed_model_resolves_its_alerts_and_leaves_nothing(self, driver, tmp_path):
        driver.restart(config("regression", "other"))
        assert [(t.model, t.state) for t in driver.pipeline.take_retired()] == [("m", "resolved")]
        driver.checkpoint()
        assert driver.store.keys("models/m/") == list((tmp_path / "rows").iterdir()) == []


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        ("CASE WHEN shop='a -- b'\n  THEN fee*label /* net */ END -- of tax", True),
        ("CASE WHEN shop = 'a --b' THEN fee * label END", False),
        ("CASE WHEN shop = 'a -- b' THEN fee + label END", False),
    ],
)
def test_a_formula_is_the_same_whatever_its_spacing_and_comments(drive, value, kept):
    def model(value, weight):
        outcomes = [{"name": "fees", "unit": "dollars", "value": value}]
        return config("binary", labels={"weight": weight}, outcomes=outcomes)

    driver = drive(model("CASE WHEN shop = 'a -- b' THEN fee * label END", "1 + 1"))
    common = {"id": 1, "timestamp": NOW - 9}
    driver.send([common | {"score": 0.9, "shop": "a -- b", "fee": 5}], [common | {"label": 1}])
    driver.advance(NOW).reconfigure(model(value, "1+1"))
    assert (driver.advance(NOW).value("pairs"), driver.value("outcome")) == (1, 10 if kept else None)


@pytest.mark.parametrize(("classes", "pairs"), [("abc", 2), ("cba", 1), ("acb", 1)])
def test_a_class_at_the_end_of_the_list_keeps_the_model(drive, classes, pairs):
    def send(id, probabilities, label):
        common = {"id": id, "timestamp": NOW - 9}
        driver.send([common | {"probabilities": probabilities}], [common | {"label": label}])

    driver = drive(config("multiclass", classes=["a", "b"]))
    send(1, [0.1, 0.9], "b")
    driver.advance(NOW).reconfigure(config("multiclass", classes=list(classes)))
    send(2, [0.1, 0.1, 0.8], classes[2])
    assert (driver.advance(NOW).value("pairs"), driver.value("accuracy")) == (pairs, 1)


@pytest.mark.parametrize("dtype", ["?", "u1", "<i2", ">u8", "<f8", "S7"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,), (900, 5)])
def test_an_array_comes_back_as_it_was_stored_and_can_be_changed(dtype, shape):
    given = np.random.default_rng(0).integers(9, size=shape).astype(dtype).T
    found = unpack(pack(np.asarray(given)))
    assert found.flags.writeable
    np.testing.assert_array_equal(found, np.asarray(given), strict=True)


@pytest.mark.parametrize(
    "harm",
    ["DELETE FROM state WHERE rowid = ?", "UPDATE state SET key = CAST(key || 'x' AS BLOB) WHERE rowid = ?"],
)
def test_a_lost_key_is_damage_and_not_an_empty_value(tmp_path, harm):
    with Store(tmp_path) as store:
        store.put("pairs", 223)
        store.commit()
    with closing(sqlite3.connect(tmp_path / "checkpoint.db")) as db, db:
        db.execute(harm, [1])
    with pytest.raises(StateError, match="damaged"):
        Store(tmp_path)


def test_a_checkpoint_in_which_only_the_drift_watcher_moved_is_whole(drive, tmp_path):
    driver = drive(config("binary"), path=tmp_path)
    driver.advance(NOW + 10).send([said("a", -11)], [truth("a", -12)])
    driver.checkpoint()
    driver.restart()
    driver.checkpoint()
    driver.advance(NOW + 30).checkpoint()
    driver.restart()
    assert driver.advance(NOW + 120).value("pairs") == 1
