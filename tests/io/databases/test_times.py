from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from databases import advice, churn, hours, instant, read, shop
from polars.testing import assert_frame_equal

from vicinal.errors import InputError
from vicinal.graph.database import DAY, NEVER
from vicinal.graph.schema import Schema
from vicinal.io.databases import clock

TIMED = {"labels": churn(), "label": "churn", "as_of": "as_of", "horizon": "30d"}
NOON, DAY_END = instant("2024-03-05T12:00"), instant("2024-03-06") - 1


def with_visits(**columns):
    return shop() | {"visits": pl.DataFrame({"customer_id": 1, **columns})}


def test_times_are_found_and_lines_take_their_orders():
    database, _, schema = read(shop(), **TIMED)
    tables = database.tables
    assert {name: table.time_name for name, table in tables.items()} == {
        "customers": "signed_up",
        "order_lines": "orders.order_date",
        "orders": "order_date",
        "products": None,
    }
    assert tables["order_lines"].times.tolist() == tables["orders"].times[database.links[0].rows].tolist()
    assert "Taken as always known, since they have no time: products." in database.notes
    assert schema.time == (
        "customers.signed_up",
        "order_lines.order_id",
        "orders.order_date",
        "products=none",
    )


def test_a_line_whose_order_is_missing_is_never_seen():
    tables = shop()
    tables["orders"] = tables["orders"].head(200)
    times = read(tables, **TIMED)[0].tables["order_lines"].times
    assert (times == NEVER).tolist() == (tables["order_lines"]["order_id"] > 200).to_list()


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ("seen", "seen"),
        ("booked created_at", "created_at"),
        ("date_of_birth updated_at VisitDate due", "VisitDate"),
        ("checkin timestamp", "timestamp"),
        ("start_time end_time", "start_time"),
    ],
)
def test_a_tables_own_date_is_known_by_its_name(columns, time):
    tables = with_visits(**dict.fromkeys(columns.split(), hours(1, 2)))
    assert read(tables, **TIMED)[0].tables["visits"].time_name == time


def test_doubt_is_a_question_only_under_as_of():
    tables = with_visits(booked=hours(1, 2), arrived=hours(3, 4))
    assert read(tables)[0].tables["visits"].columns.columns == ["booked", "arrived"]
    (_, own), (_, none) = advice(tables, "Which of 'booked' and 'arrived'", **TIMED)
    assert read(tables, time=own, **TIMED)[0].tables["visits"].time_name == "booked"
    assert read(tables, time=none, **TIMED)[0].tables["visits"].times is None


@pytest.mark.parametrize("columns", [{"pages": [1, 2]}, {"closed_at": hours(1, 2)}, {"dob": hours(1, 2)}])
def test_a_signup_dates_no_child_unless_the_user_says_so(columns):
    tables = with_visits(**columns)
    (_, parent), (_, none), (_, table) = advice(tables, "visits has no date", **TIMED)
    assert read(tables, time=parent, **TIMED)[0].tables["visits"].time_name == "customers.signed_up"
    assert read(tables, time=none, **TIMED)[0].tables["visits"].times is None
    assert "visits" not in read(tables, ignore=table, **TIMED)[0].tables


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([date(2024, 3, 5), None], [DAY_END, NEVER]),
        ([datetime(2024, 3, 5), datetime(2024, 3, 5, 12)], [DAY_END, NOON]),
        (["2024-03-05", "2024-03-05T14:00:00+02:00"], [DAY_END, NOON]),
        (
            pl.Series(hours(1538, 1550)).dt.replace_time_zone("Etc/GMT-2"),
            [DAY_END, NOON],
        ),
        ([NOON // 10**6, NOON // 10**3, NOON, NOON * 1000], [NOON] * 4),
        ([20240305, 20240305], [DAY_END] * 2),
    ],
)
def test_each_way_to_write_a_time(cells, expected):
    tables = with_visits(timestamp=cells, pages=range(len(cells)))
    assert read(tables, **TIMED)[0].tables["visits"].times.tolist() == expected


@pytest.mark.parametrize(
    "column", [{"paid_at": hours(1, 2)}, {"stamp": [NOON // 10**6] * 2}, {"billed": ["2024-01", "2024-02"]}]
)
def test_events_whose_time_has_an_odd_name_are_not_taken_as_always_known(column):
    tables = {"customers": shop()["customers"].drop("signed_up"), "orders": with_visits(**column)["visits"]}
    _, own = advice(tables, "orders has no evident date", **TIMED)[0]
    assert read(tables, time=own, **TIMED)[0].tables["orders"].time_name == next(iter(column))


def test_edges_with_no_header_are_dated_by_their_unix_times(tmp_path):
    (tmp_path / "edges.csv").write_text("".join(f"{n},{n + 1},5,{NOON // 10**6}\n" for n in range(60)))
    assert {*read(tmp_path / "edges.csv", **TIMED)[0].tables["edges"].times} == {NOON}


def test_other_numbers_are_times_if_declared():
    tables = with_visits(year=[2023, 2024], step=[0, 86_400])
    assert advice(tables, "If 'year' says", **TIMED)[0] == ("time", "visits.year")
    assert advice(tables, "If 'step' says", ignore="year", **TIMED)[0] == ("time", "visits.step")
    months = read(with_visits(month=["2024-02"]), time="month", **TIMED)[0]
    assert months.tables["visits"].times[0] == instant("2024-03-01") - 1
    assert read(tables, time="year", **TIMED)[0].tables["visits"].times[0] == instant("2024-01-01") - 1
    with pytest.raises(InputError, match="both as counts"):
        read(tables, time="step", **TIMED)
    steps = read(tables["visits"].with_columns(bad=True), label="bad", as_of="step")
    assert steps[0].tables["nodes"].times.tolist() == steps[1].moments.tolist() == [0, DAY]
    serials = read(with_visits(day=[45356.5, 45356]), time="day", **TIMED)[0]
    assert serials.tables["visits"].times.tolist() == [NOON, DAY_END]
    with pytest.raises(InputError, match="--time needs dates"):
        read(tables, time="city", **TIMED)


def test_a_moment_at_midnight_does_not_see_its_day_but_a_bare_date_does():
    file = pl.DataFrame(
        {"customer_id": [1, 2], "as_of": ["2024-03-05", "2024-03-05 00:00:00"], "churn": "no"}
    )
    assert read(shop(), **TIMED | {"labels": file})[1].moments.tolist() == [DAY_END, DAY_END + 1 - DAY]


@pytest.mark.parametrize("as_text", [False, True])
def test_a_row_stamped_with_a_midnight_is_seen_at_that_moment(as_text):
    midnight = datetime(2024, 3, 5)
    cells = ["2024-03-05 00:00:00", "2024-03-04"] if as_text else [midnight, datetime(2024, 3, 4, 9)]
    file = pl.DataFrame(
        {"customer_id": [1, 2], "as_of": midnight, "churn": "no", "seen": datetime(2024, 3, 9)}
    )
    database, cases, _ = read(with_visits(time=cells), **TIMED | {"labels": file, "known_at": "seen"})
    before = instant("2024-03-05") - 1 if as_text else instant("2024-03-04T09:00")
    assert database.tables["visits"].times.tolist() == [cases.moments[0], before]
    assert cases.known_at[0] == instant("2024-03-09")
    by_day = read(with_visits(time=[midnight.date()]), **TIMED | {"labels": file})[0]
    assert by_day.tables["visits"].times[0] == DAY_END


def test_a_row_that_is_dated_by_its_day_exists_at_its_own_moment():
    tables = shop()
    tables["orders"] = tables["orders"].with_columns(pl.col("order_date").dt.truncate("1d"), late=True)
    file = tables["orders"].select("order_id", "late", as_of="order_date")
    for options in ({"as_of": "order_date"}, {"as_of": "as_of", "labels": file}):
        database, cases, _ = read(tables, label="late", **options)
        assert database.tables["orders"].times.tolist() == cases.moments.tolist()
        assert database.tables["order_lines"].times.tolist() == cases.moments[database.links[0].rows].tolist()


def test_the_moments_date_their_table_unless_it_has_an_earlier_date():
    customers = shop()["customers"].with_columns(cutoff=hours(1201)[0], churn=True)
    options = {"label": "churn", "as_of": "cutoff"}
    assert read(customers, **options)[0].tables["nodes"].time_name == "signed_up"
    database, _, _ = read(customers.rename({"signed_up": "card_date"}), **options)
    assert database.tables["nodes"].time_name == "cutoff"
    assert database.tables["nodes"].columns.columns == ["card_date", "is_member", "city"]


def test_dates_named_like_the_moments_or_ignored_still_date_their_tables(tmp_path):
    for name, table in shop().items():
        table.rename({"order_date": "date", "signed_up": "date"}, strict=False).write_csv(
            tmp_path / f"{name}.csv"
        )
    options = TIMED | {"labels": churn().rename({"as_of": "date"}), "as_of": "date"}
    for ignore in ((), "date"):
        tables = read(tmp_path, ignore=ignore, **options)[0].tables
        assert (tables["orders"].time_name, tables["customers"].time_name) == ("date", "date")


def test_dates_that_can_tell_the_future_are_left_out():
    tables = with_visits(
        date=hours(50, 60), booked=hours(1, 2), answered=hours(40, 70), blank=hours(None, None)
    )
    tables["visits"] = tables["visits"].cast({"blank": pl.Datetime})
    tables["products"] = tables["products"].with_columns(updated=hours(1)[0], born=hours(9000)[0])
    database, _, _ = read(tables, **TIMED)
    assert set(database.left_out) == {
        "visits.answered",
        "visits.blank",
        "orders.shipped_at",
        "products.updated",
    }
    assert database.tables["visits"].columns["booked"].to_list() == hours(1, 2)
    assert "shipped_at" in read(tables, keep="orders.shipped_at", **TIMED)[0].tables["orders"].columns
    assert not read(tables)[0].left_out


def test_later_rows_change_nothing_in_the_earlier():
    early = with_visits(date=hours(48, 72), booked=hours(1, 2))
    late = with_visits(date=hours(48, 72, 9000.5), booked=hours(1, 2, 9999))
    one, other = (read(tables, **TIMED)[0].tables["visits"] for tables in (early, late))
    np.testing.assert_array_equal(one.times, other.times[:2])
    assert_frame_equal(one.columns, other.columns.head(2))
    assert other.columns["booked"][2] is None


@pytest.mark.parametrize(
    ("horizon", "days"),
    [("30d", 30), ("12h", 0.5), ("2 weeks", 14), (timedelta(days=3), 3), (timedelta(hours=36), 1.5)],
)
def test_horizons(horizon, days):
    assert clock.span(Schema(horizon=horizon).horizon) == days * DAY


@pytest.mark.parametrize("horizon", ["30", "0d", "-1d", "1m", "5ms", "999999d", timedelta(0), 30])
def test_a_horizon_with_no_clear_length_is_refused(horizon):
    with pytest.raises(InputError, match="as in 30d"):
        read(shop(), **TIMED | {"horizon": horizon})
