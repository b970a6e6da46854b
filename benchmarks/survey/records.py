"""A row of figures for each problem, and the CSV files that hold them."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from math import isnan, nan
from pathlib import Path

BASELINE = Path(__file__).with_name("baseline.csv")


@dataclass(frozen=True)
class Row:
    """A figure that does not apply, or was not measured, is NaN."""

    name: str
    error: float = nan
    peer_error: float = nan
    peer: str = ""
    stated: float = nan  # Stated over true error on new samples.
    function: float = nan  # The coverage of the function's 95% band.
    prediction: float = nan  # That of the band for new samples.
    seconds: float = nan
    family: str = ""
    level: float = nan  # The deepest of the variables' levels.
    periods: float = nan  # How many were selected.
    failure: str = ""

    @property
    def over_peer(self) -> float:
        return self.error / self.peer_error


def save(path: Path, rows: Iterable[Row]) -> None:
    def cell(value: float | str) -> str:
        return value if isinstance(value, str) else "" if isnan(value) else f"{value:.5g}"

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Row))
        writer.writerows(map(cell, astuple(row)) for row in rows)


def load(path: Path) -> dict[str, Row]:
    types = {field.name: field.type for field in fields(Row)}
    with path.open(newline="", encoding="utf-8") as file:
        return {
            line["name"]: Row(**{key: types[key](text) for key, text in line.items() if text})
            for line in csv.DictReader(file)
        }
