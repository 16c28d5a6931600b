"""A file as people save it gives the clean file's events, or a message that names the cause."""

import gzip
import io
import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from monitor.columns import concat
from monitor.config.load import parse_config
from monitor.errors import MonitorError
from monitor.sources.files import delimited, formats, read_in_time_order
from tests.events.decoding import as_lists, model

HEADER = ("id", "timestamp", "score", "label", "net_amount", "country")
ROWS = [
    ("007", datetime(2026, 2, 1, 9, 30), 0.125, 1, 1234.5, "NA"),
    ("7", datetime(2026, 2, 13, 21, 5), 0.5, 0, -20.25, "Côte d'Ivoire"),
    ("x,1", datetime(2026, 3, 4, 0, 0), 0.75, 1, 3.0, "DE"),
]


def csv(separator=",", number=str, date=str, header=HEADER, truth=str):
    rows = [(id_, date(time), number(s), truth(label), number(a), c) for id_, time, s, label, a, c in ROWS]
    quoted = [[f'"{cell}"' if separator in cell else cell for cell in row] for row in [header, *rows]]
    return "".join(separator.join(row) + "\n" for row in quoted)


def comma(number):
    return f"{number:,}".translate(str.maketrans(".,", ",."))


EVENTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "".join(json.dumps(event, default=str) + "\n" for event in EVENTS)


def parquet(*changes, **named):
    pl.DataFrame(EVENTS).with_columns(*changes, **named).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="events.csv", **side):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        config = model(
            predictions=side, labels=side | {"fields": {}}, segments=["country"], features=["net_amount"]
        )
        pieces = list(read_in_time_order(parse_config({"models": [config]}), [("p", path), ("l", path)]))
        sides = [
            concat(getattr(piece.batches["m"], kind) for piece in pieces)
            for kind in ("predictions", "labels")
        ]
        return [as_lists({k: v for k, v in side.items() if k != "record"}) for side in sides], pieces[0].notes

    return read


def test_the_clean_file_keeps_na_and_leading_zeros(read):
    (predictions, labels), notes = read(csv())
    assert predictions["segment:country"] == [row[5].encode() for row in ROWS]
    assert predictions["time"] == [row[1].replace(tzinfo=UTC).timestamp() * 1e6 for row in ROWS]
    assert (predictions["score"], predictions["feature:net_amount"]) == (
        [0.125, 0.5, 0.75],
        [1234.5, -20.25, 3],
    )
    assert (len(set(predictions["key"])), labels["label"], notes) == (3, [1, 0, 1], [])


DATES = [
    "%d/%m/%Y %H:%M",
    "%m/%d/%y %I:%M %p",
    "%d.%m.%Y %H:%M:%S",
    "%d %b %Y %H:%M",
    "%B %d, %Y, %I:%M:%S %p",
    "%Y/%m/%d %H:%M",
    "%Y-%m-%d %I:%M %p",
    "%d-%b-%y %H:%M UTC",
]
SAME = {
    "bom and crlf.csv": "\ufeff" + csv().replace("\n", "\r\n"),
    "cr.csv": csv().replace("\n", "\r"),
    "semicolons.csv": csv(";", comma),
    "semicolons and points.csv": csv(";"),
    "tabs.txt": csv("\t", comma),
    "pipes": csv("|"),
    "sep.csv": "sep=;\n" + csv(";", comma),
    "header.csv": csv(header=[f" {name.replace('_', ' ').title()} " for name in HEADER]),
    "titles.csv": "Scores, March\n\nExported by: risk\n" + csv().replace("\n", "\n,,,,,\n\n"),
    "two exports.csv": csv().replace('"x,1"', ",".join(HEADER) + '\n"x,1"'),
    "money.csv": csv(number=lambda x: f"({-x})" if x < 0 else f"${x:,.2f}" if x > 1 else f"{x:.1%}"),
    "truths.csv": csv(truth=lambda label: "TRUE" if label else "FALSE"),
    **{
        f"dates {i}.csv": csv(date=lambda time, form=form: time.strftime(form))
        for i, form in enumerate(DATES)
    },
    "offsets.csv": csv(date=lambda time: f"{time + timedelta(hours=2):%d/%m/%Y %H:%M} +02:00"),
    "epochs.csv": csv(date=lambda time: str(time.replace(tzinfo=UTC).timestamp())),
    "zipped.csv.gz": gzip.compress(csv().encode()),
    "lines.jsonl": LINES,
    "lines.log": "\ufeff" + LINES.replace("\n", "\r\n\r\n").rstrip(),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "array.json": "\ufeff" + json.dumps(EVENTS, default=str, indent=2),
    "part-0": parquet(),
    "zipped.parquet.gz": gzip.compress(parquet()),
    "texts.parquet": parquet(pl.all().cast(pl.String)),
    "types.parquet": parquet(
        pl.col("timestamp")
        .dt.replace_time_zone("UTC")
        .dt.convert_time_zone("Asia/Tokyo")
        .dt.cast_time_unit("ns"),
        pl.col("score").cast(pl.Float32),
        pl.col("label").cast(pl.Boolean),
        pl.col("country").cast(pl.Categorical),
        pl.col("id").cast(pl.Binary),
        net_amount=pl.Series([Decimal("1234.50"), Decimal("-20.25"), Decimal("3.00")]),
    ),
    "epochs.parquet": parquet(pl.col("timestamp").dt.epoch("ms"), pl.col("label").cast(pl.Float64)),
}


@pytest.mark.parametrize("name", SAME)
def test_gives_the_clean_result(read, name):
    assert read(SAME[name], name) == read(csv())


def test_paths_reach_nested_flattened_and_embedded_columns(read):
    fields = {"score": "out.p[1]", "country": "where.country"}
    nested = parquet(
        pl.struct(p=pl.concat_list(1 - pl.col("score"), "score")).alias("out"), where=pl.struct("country")
    )
    flattened = csv(header=("id", "timestamp", "out.p[1]", "label", "net_amount", "where.country"))
    assert read(nested, fields=fields) == read(flattened, fields=fields) == read(csv())
    embedded = parquet(pl.struct("country").struct.json_encode().alias("where"))
    assert read(embedded, fields={"country": "where.country"}) == read(csv())


def dated(*times):
    return "id,timestamp,score,label\n" + "".join(f"{i},{time},0.5,1\n" for i, time in enumerate(times))


REFUSED = {
    "line 2: '01/02/2026 9:30' in `timestamp` could be either of two dates. Set `timestamp_format` to "
    "'%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'": dated("01/02/2026 9:30", "03/02/2026 9:30"),
    "line 4: '01/02/26' in `timestamp` could be either": dated("13/02/26", "02/13/26", "01/02/26"),
    "looks like a spreadsheet's count of days": dated("days", 46054.39, 46055),
    "Set `timestamp_format` to '%Y%m%d' or to epoch": dated(20260201),
    "is a time that a spreadsheet has rounded": dated("1.77E+12"),
    "line 1: `timestamp` is not ISO 8601": LINES.replace("2026-0", "0"),
    "line 2: `timestamp` is not ISO 8601": dated("March 2026", "26-03-01"),
    "could be a fraction or thousands": "id;net_amount;score\n1;1.234;1",
    "is an id that a spreadsheet has rounded": csv().replace("007", "1.23457E+15"),
    "2 columns are named `label`": csv().replace("country", "label"),
    "is not CSV": csv().replace("007", '"007'),
    "is not UTF-8 text": csv().encode("cp1252"),
    "Save it as JSON Lines or CSV in UTF-8": csv().encode("utf-16"),
    "gzip data is cut short": gzip.compress(csv().encode())[:-12],
    "cannot be read as Parquet": parquet()[:-20],
    "holds indented JSON": json.dumps(EVENTS[0], default=str, indent=2),
    "is not one JSON array": json.dumps(EVENTS, default=str)[:-9],
    "there is no text or number at `id`. The columns found are: order, timestamp": csv().replace(
        "id", "order", 1
    ),
    "there are no events in": ",".join(HEADER),
}


@pytest.mark.parametrize("message", REFUSED)
def test_is_refused_with_the_cause(read, message):
    with pytest.raises(MonitorError, match=re.escape(message)) as refusal:
        read(REFUSED[message])
    assert "events.csv" in str(refusal.value)


def test_the_timestamp_format_that_a_refusal_names_settles_it(read):
    (predictions, _), _ = read(dated("01/02/2026 9:30"), timestamp_format="%d/%m/%Y %H:%M")
    assert predictions["time"] == read(csv())[0][0]["time"][:1]


def test_what_early_rows_show_holds_for_later_chunks(read, monkeypatch):
    monkeypatch.setattr(delimited, "_CELLS", 1)
    text = "id;timestamp;score;label;net_amount\n1;13.01.2026;0,5;1;7,5\n2;01.02.2026;0,5;1;1.234\n"
    (predictions, _), _ = read(text)
    assert predictions["feature:net_amount"] == [7.5, 1234]
    assert predictions["time"][1] == datetime(2026, 2, 1, tzinfo=UTC).timestamp() * 1e6


def test_a_fraction_of_three_digits_is_never_thousands(read):
    (predictions, _), _ = read(csv(";", comma).replace("0,125", "0.125"))
    assert predictions["score"] == [0.125, 0.5, 0.75]


def test_a_bad_row_costs_only_itself_and_is_noted_by_its_line(read):
    events, notes = read(
        csv() + '8,2026-02-02,0.5,1,1,234.50,DE\n9,2026-02-02,high,,"two\nlines",DE\nTotal,,,2\n'
    )
    assert events == read(csv())[0]
    assert [note.partition("events.csv: ")[2] for note in notes] == [
        "line 5: the row has more cells than the header",
        "line 6: `score` is not a number within 0..1",
        "line 8: `label` is not 0 or 1 (see `classes` and `positive`)",
    ]


@pytest.mark.parametrize("text", [csv(), LINES])
def test_a_line_past_the_limit_is_skipped_and_noted(read, text):
    first, rest = text.split("\n", 1)
    events, (note,) = read(f"{first}\n{'x' * 13 * 2**20}\n{rest}")
    assert events == read(text)[0]
    assert note.endswith("line 2: the record is larger than limits.record_bytes")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_are_whole_wherever_a_block_ends(read, monkeypatch, ending):
    monkeypatch.setattr(formats, "_BLOCK", 1)
    events, (note,) = read((LINES + "broken").replace("\n", ending))
    assert events == read(csv())[0]
    assert "line 4: " in note


def test_a_field_that_no_event_has_is_noted(read):
    assert read(csv().replace("country", "land"))[1] == ["model m: no prediction has a usable `country`"]
