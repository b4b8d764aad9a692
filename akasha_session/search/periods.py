"""Dates as people type them, in a filter or inside a query. Those without a zone are local."""

import re
import time
from datetime import date, datetime, timedelta
from typing import NamedTuple

from akasha_session.errors import InvalidInput

DAY_MS = 86_400_000
#: A time: also milliseconds since 1970, or text such as "2026-03-31", "yesterday" or "7d".
Moment = datetime | date | int | float | str

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_SPELLINGS = (
    rf"{_YEAR} ?[-/.年] ?(?P<month>\d\d?)(?: ?[-/.月] ?(?P<day>\d\d?) ?[日号]?| ?月)?",
    rf"{_DAY}(?: of |[ -]){_MONTH}[-, ]+{_YEAR}",
    rf"{_MONTH}(?: {_DAY})?[-, ]+{_YEAR}",
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_YEAR}年?",
)
_DURING = r"(?:in|of|during) "
# Fewer than a filter takes, as in a query most numbers are not dates.
_IN_A_QUERY = (
    rf"{_YEAR}[-/.](?P<month>\d\d)[-/.](?P<day>\d\d)(?:t[\d:.]+z?)?",
    rf"{_YEAR}/(?P<month>\d\d?)/(?P<day>\d\d?)",
    rf"{_YEAR}-(?P<month>\d\d)",
    rf"{_YEAR} ?年(?: ?(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号])?)?",
    *_SPELLINGS[1:3],
    rf"{_DURING}{_YEAR}",
)
_BEFORE = r"(?<![a-z\d_./\\=#$@`-])"
_AFTER = r"(?![a-z\d_(=/\\`]|[-.:][a-z\d])"
_YEAR_LAST = rf"(\d\d?)[-/.](\d\d?)[-/.]{_YEAR}"
_CLOCK = r"(.+?)(?:t|,? (?:at )?)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?(z|utc|gmt|[-+][\d:]+)?"
_AGO = r"(\d{1,6}) ?(s|sec|second|min|minute|h|hr|hour|d|day|w|week|mo|month|y|year|m)s?(?: ago)?"
_UNIT_SECONDS = {"s": 1, "mi": 60, "h": 3600, "d": 86_400, "w": 604_800, "mo": 2_592_000, "y": 31_536_000}
_DAYS_BACK = {"today": 0, "今天": 0, "yesterday": 1, "昨天": 1, "前天": 2}
_LATELY = {"this week": 7, "last week": 14, "上周": 14, "this month": 31, "last month": 62, "上个月": 62}
_EPOCH_MS = range(10**11, 10**14)  # from 1973; a smaller number is more likely in seconds
# Windows knows no local time far outside these, so another is counted from the nearer of them.
_EARLIEST, _LATEST = datetime(1970, 1, 4), datetime(3000, 1, 1)


class Period(NamedTuple):
    """A stretch of time in epoch milliseconds, both ends included."""

    first_ms: int
    last_ms: int


class NamedDate(NamedTuple):
    """A date in a query."""

    text: str
    periods: list[Period]  # several for a month without its year
    is_fixed: bool  # its words mean the same on any day


def parse_period(value: Moment, *, name: str) -> Period:
    """Return the stretch that a value names: a whole day for a date, an instant for a time."""
    try:
        if isinstance(value, datetime):
            return _instant(_seconds(value))
        if isinstance(value, date):
            return _calendar(value.year, value.month, value.day)
        if isinstance(value, str):
            return _typed(" ".join(value.lower().split()))
        if isinstance(value, int | float) and (value == 0 or int(value) in _EPOCH_MS):
            return Period(int(value), int(value))
        raise ValueError("a number must be in milliseconds since 1970")
    except (ValueError, OverflowError, OSError) as error:
        raise InvalidInput(f"Cannot read {name}={value!r} as a time: {error}.") from None


def dates_in(query: str) -> tuple[str, list[NamedDate]]:
    """Take the days, months and years that a query names out of it, and give what is left with them.

    A date stands on its own: `date.today()`, `CVE-2025-1234`, `2024.1` and `port 2022` name none.
    """
    dates: list[NamedDate] = []

    def take(match: re.Match[str]) -> str:
        try:
            dates.append(_named(match))
        except (ValueError, OverflowError, OSError):  # it only looked like a date
            return match[0]
        return " "

    lowered = query.lower()
    spellings = [words for words in (*_DAYS_BACK, *_LATELY) if words in lowered]
    if re.search(_YEAR, query):
        spellings += _IN_A_QUERY
    if any(month in lowered for month in _MONTHS):
        spellings.append(rf"{_DURING}{_MONTH}")
    for spelling in spellings:
        query = re.sub(f"{_BEFORE}(?:{spelling}){_AFTER}", take, query, flags=re.IGNORECASE)
    return query, dates


def _named(match: re.Match[str]) -> NamedDate:
    text = re.sub(_DURING, "", match[0].lower())
    if text in _DAYS_BACK:
        return NamedDate(text, [_days_back(_DAYS_BACK[text])], is_fixed=False)
    if text in _LATELY:
        return NamedDate(
            text, [Period(_days_back(_LATELY[text]).first_ms, _days_back(0).last_ms)], is_fixed=False
        )
    if "year" in match.groupdict():
        return NamedDate(text, [_spelled(match)], is_fixed=True)
    month, now = _MONTHS.index(text[:3]) + 1, date.today().year
    return NamedDate(text, [_calendar(year, month, None) for year in range(now - 9, now + 1)], is_fixed=True)


def _typed(text: str) -> Period:
    if text == "now":
        return _instant(time.time())
    if text in _DAYS_BACK:
        return _days_back(_DAYS_BACK[text])
    if match := re.fullmatch(_AGO, text):
        count, unit = match.groups()
        if unit == "m":
            raise ValueError(f"write {count}min for minutes or {count}mo for months")
        return _instant(time.time() - int(count) * _UNIT_SECONDS[unit[:2] if unit[0] == "m" else unit[0]])
    if text.isdecimal() and int(text) in _EPOCH_MS:
        return Period(int(text), int(text))
    if match := re.fullmatch(_CLOCK, text):
        return _clock_time(*match.groups(""))
    return _date(text)


def _clock_time(day: str, hour: str, rest: str, half: str, zone: str) -> Period:
    midnight = _local(_date(day).first_ms / 1000)
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    offset = "Z" if zone.isalpha() else zone
    return _instant(_seconds(datetime.fromisoformat(f"{midnight.date()}T{hours:02}{rest}{offset}")))


def _date(text: str) -> Period:
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, text):
            return _spelled(match)
    if match := re.fullmatch(_YEAR_LAST, text):
        month, day = sorted((int(match[1]), int(match[2])))
        if month != day <= 12:
            raise ValueError("day and month could be either way round; write it as YYYY-MM-DD")
        return _calendar(int(match["year"]), month, day)
    raise ValueError("write it like 2026-03-31, 2026-03-31 14:00, 7d or yesterday")


def _spelled(match: re.Match[str]) -> Period:
    month, day = match.groupdict().get("month"), match.groupdict().get("day")
    if month and month.isalpha():
        month = str(_MONTHS.index(month[:3].lower()) + 1)
    return _calendar(int(match["year"]), int(month) if month else None, int(day) if day else None)


def _calendar(year: int, month: int | None, day: int | None) -> Period:
    if month is None:
        first, after = datetime(year, 1, 1), datetime(year + 1, 1, 1)
    elif day is None:
        first, after = datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1)
    else:
        first = datetime(year, month, day)
        after = first + timedelta(days=1)
    return Period(int(_seconds(first)) * 1000, int(_seconds(after)) * 1000 - 1)


def _days_back(days: int) -> Period:
    day = date.today() - timedelta(days=days)
    return _calendar(day.year, day.month, day.day)


def _seconds(moment: datetime) -> float:
    known = moment if moment.tzinfo else min(max(moment, _EARLIEST), _LATEST)
    return known.timestamp() + (moment - known).total_seconds()


def _local(seconds: float) -> datetime:
    known = max(seconds, _EARLIEST.timestamp())
    return datetime.fromtimestamp(known) + timedelta(seconds=seconds - known)


def _instant(seconds: float) -> Period:
    return Period(round(seconds * 1000), round(seconds * 1000))
