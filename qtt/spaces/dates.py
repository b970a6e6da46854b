"""Dates in any form as UTC datetime64, and their time zones."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from qtt.kernels.compiler import Array

EPOCH, SECOND = np.datetime64("1970-01-01"), np.timedelta64(1, "s")
ISO_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])(-[0-3]\d([T ]\d\d:[\d:.+Z-]+)?)?")
MISSING = ("NoneType", "NAType", "NaTType")  # By name, since pandas need not be installed.


def is_missing(value: Any) -> bool:
    return type(value).__name__ in MISSING or value != value


def typed(objects: Array) -> Array:
    """Dates and durations in NumPy's types, and None for any other missing value."""
    kinds = set(map(type, objects.flat))
    present = {kind for kind in kinds if kind.__name__ not in MISSING}
    if present and all(issubclass(kind, date | np.datetime64) for kind in present):
        return in_utc(objects)
    if present and all(hasattr(kind, "start_time") for kind in present):
        return _converted(objects, lambda period: period.start_time, "datetime64[us]")
    if present and all(issubclass(kind, timedelta) for kind in present):
        return _converted(objects, lambda duration: duration, "timedelta64[us]")
    return objects if present == kinds else _converted(objects, lambda value: value, "O")


def reads_as_date(value: Any) -> bool:
    return bool(ISO_DATE.fullmatch(value)) if isinstance(value, str) else is_missing(value)


def in_utc(moments: Array) -> Array:
    """Date objects or ISO text as datetime64."""
    zoned: set[bool] = set()

    def convert(value: Any) -> Any:
        moment = _parsed(value)
        zoned.add(has_zone := getattr(moment, "tzinfo", None) is not None)
        return moment.astimezone(UTC).replace(tzinfo=None) if has_zone else moment

    converted = _converted(moments, convert, "datetime64[us]")
    if len(zoned) > 1:
        raise ValueError(
            "Some of the dates have a time zone and some do not: give all of them one."
        )
    return converted


def zone_of(value: Any) -> str | None:
    """A date's time zone, as a name or an offset. It is empty for UTC, and None if it has none."""
    moment = _parsed(value)
    if (zone := getattr(moment, "tzinfo", None)) is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or f"{moment:%z}"
    return "" if name in ("UTC", "Etc/UTC", "+0000") else name


def as_dates(seconds: Any, zone: str = "") -> Array:
    """Seconds since 1970 as datetime64 in UTC, or as datetimes in a zone. Infinity is missing."""
    seconds = np.where(np.isfinite(seconds), seconds, np.nan)
    moments = EPOCH + np.round(np.multiply(seconds, 1e6)).astype("timedelta64[us]")
    if not zone:
        return moments
    local = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
    objects = np.asarray(moments).astype(object)
    return _converted(objects, lambda moment: moment.replace(tzinfo=UTC).astimezone(local), "O")


def _parsed(value: Any) -> Any:
    if isinstance(value, str):
        return datetime.fromisoformat(value + "-01" * (len(value) == len("1970-01")))
    return value


def _converted(array: Array, convert: Callable[[Any], Any], dtype: str) -> Array:
    entries = (None if is_missing(value) else convert(value) for value in array.flat)
    return np.fromiter(entries, dtype, array.size).reshape(array.shape)


def duration(seconds: float) -> np.timedelta64:
    """In the longest unit that holds it to seven digits."""
    units: dict[Any, float] = {"D": 86400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6}
    for unit, length in units.items():
        if abs(round(seconds / length) * length - seconds) < 1e-7 * seconds:
            return np.timedelta64(round(seconds / length), unit)
    return np.timedelta64(round(1e9 * seconds), "ns")
