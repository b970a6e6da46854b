"""The peers' errors, kept by problem name in a file of JSON lines."""

import json
import os
from pathlib import Path


def default_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("QTT_SURVEY_CACHE") or home / "qtt-survey")


def read(folder: Path) -> dict[str, dict[str, float]]:
    path = folder / "peers.jsonl"
    return dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}


def add(folder: Path, name: str, errors: dict[str, float]) -> None:
    """One line at a time, so that a run which is stopped keeps what it did."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "peers.jsonl").open("a") as file:
        file.write(json.dumps([name, errors]) + "\n")
