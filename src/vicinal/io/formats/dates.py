"""Dates and times of day, as people and programs write them."""

import polars as pl

ORDERS = ("day first", "month first")
_CLOCK = (
    r"(?i-u)(?<hours>\d{1,3}):(?<minutes>[0-5]\d)(?::(?<seconds>[0-5]\d(?:[.,]\d+)?))?(?u:\s*)"
    r"(?:(?<half>[ap])\.?m\.?)? ?(?:Z|UTC|[A-Z]{1,3}T)?"
    r"(?:(?<sign>[+-])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?"
)
# Versions, codes, and 24-01-31, whose year may be at either end.
_NO_DAY = r"^(\d?\d\.\d\.\d\d|\d\.\d\d\.\d\d|\d+ \d+ \d+|\d\d?-\d\d?-\d\d)$"
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? +"


def times_of_day(text: pl.Series) -> pl.Series:
    """Read 08:21:58 and 8:21 PM. If some pass 24 hours, as 2 days 01:00:00 does, all are durations."""
    parts = text.str.extract_groups(rf"^(?:(?<days>[0-9]{{1,5}}) days?,? )?{_CLOCK}$").struct.unnest()
    is_range = pl.col("sign").is_not_null() & pl.col("seconds").is_null()  # 10:30-11:30
    elapsed = parts.select(
        pl.when(~is_range).then(_since_midnight() + pl.duration(days=_part("days")))
    ).to_series()
    if (elapsed.dt.total_hours() >= 24).any():
        return elapsed
    return elapsed.dt.total_nanoseconds().cast(pl.Time)


def readings(text: pl.Series) -> pl.DataFrame:
    """Return a column for each of `ORDERS`, null where it misfits. Times with an offset are put in UTC."""
    iso = text.str.to_date("%Y-%m-%d", strict=False)
    if iso.count() == text.count() and (text.str.len_bytes() == 10).all():
        return pl.DataFrame(dict.fromkeys(ORDERS, iso))
    # C and Twitter put the year last, after the time.
    pattern = rf"^(?<day>.*?\d)(?:(?:T|,? +|,? at ){_CLOCK}(?<year> \d{{4}})?)?$"
    parts = text.str.extract_groups(pattern).struct.unnest()
    written = parts["day"] + parts["year"].fill_null("")
    distinct = written.unique()
    days = _days(distinct).select(
        pl.lit(written).replace_strict(distinct, pl.col(order), return_dtype=pl.Date).alias(order)
        for order in ORDERS
    )
    if not parts["hours"].count():
        return days
    zone = pl.duration(hours=_part("zone_hours"), minutes=_part("zone_minutes"))
    in_utc = _since_midnight() - pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    return days.select(
        pl.all().cast(pl.Datetime("us")) + parts.select(in_utc.fill_null(pl.duration(days=0))).to_series()
    )


def _days(text: pl.Series) -> pl.DataFrame:
    day = pl.lit(
        text.str.replace(_WEEKDAY, "")
        .str.replace(_NO_DAY, "")
        .str.to_lowercase()
        .str.replace(r"(\d)(st|nd|rd|th)\b( of)?", "${1}")
        .str.replace(r"([a-z]{3})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)\b", "${1}")
        .str.replace_all(r"[-/., ]+", "-")
    )

    def read(*layouts: str) -> pl.Expr:
        # The parser would take 24 for the year 24, so each width of year gets its own format.
        has_century = day.str.contains(r"\d{4}")
        long = [day.str.to_date(layout, strict=False) for layout in layouts]
        short = [day.str.to_date(one.replace("Y", "y"), strict=False) for one in layouts if one[1] != "Y"]
        is_short = day.str.contains(r"-\d\d$")
        return pl.when(has_century).then(pl.coalesce(long)).when(is_short).then(pl.coalesce(short))

    plain = read("%Y-%m-%d", "%Y-%b-%d", "%d-%b-%Y", "%b-%d-%Y")
    year_first = day.str.contains(r"^\d{3}")
    return pl.select(
        pl.when(year_first | day.str.contains("[a-z]")).then(plain).otherwise(read(layout)).alias(order)
        for order, layout in zip(ORDERS, ("%d-%m-%Y", "%m-%d-%Y"), strict=True)
    )


def _since_midnight() -> pl.Expr:
    hours, half = pl.col("hours").cast(pl.Int64), pl.col("half").str.to_lowercase()
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "p"))
    seconds = pl.col("seconds").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    microseconds = (seconds * 1e6).round().cast(pl.Int64)
    return pl.duration(hours=hours, minutes=_part("minutes"), microseconds=microseconds)


def _part(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64).fill_null(0)
