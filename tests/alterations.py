"""Seeded changes to a saved file that leave its checksums valid."""

import json
import zipfile

import numpy as np

STRANGE = [None, True, -1, 0, 1, 2, 7, 0.5, 10**9, -1e300, 1e300, "text", [], [0], {}]
STRANGE += [{"float": "nan"}, {"float": "inf"}, {"set": [0]}, {"set": [-1]}]


def read(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json")), bytearray(archive.read("numbers.bin"))


def write(path, header, numbers):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(header))
        archive.writestr("numbers.bin", numbers)


def alter(header, numbers, rng):
    """Change one thing in a record of a random kind, and say what it was."""

    def pick(options):
        return options[rng.integers(len(options))]

    records = header["records"]
    kind = pick(sorted({record["kind"] for record in records if record["fields"]}))
    place = pick([k for k, record in enumerate(records) if record["kind"] == kind])
    owner = records[place]["fields"]
    key = name = pick(list(owner))
    while isinstance(owner[key], list) and owner[key] and rng.random() < 0.6:
        owner, key = owner[key], int(rng.integers(len(owner[key])))
    old, new = owner[key], pick(STRANGE)
    if rng.random() < 0.2:
        pass
    elif isinstance(old, list):
        new = pick([old[1:], old[:-1], old[::-1], old + old[-1:]])
    elif isinstance(old, int | float):
        new = pick([old + 1, old - 1, 2 * old, -old, new])
    elif isinstance(old, dict) and "record" in old:
        alike = [k for k in range(place) if records[k]["kind"] == records[old["record"]]["kind"]]
        new = {"record": pick(pick([alike, range(place + 1)]))}
    elif isinstance(old, dict) and old.get("dtype", "").startswith("<f") and rng.random() < 0.3:
        entries = np.frombuffer(
            numbers, old["dtype"], np.prod(old["shape"], dtype=int), old["start"]
        )
        new = pick([np.nan, np.inf, -1.0, 0.0])
        entries[pick([slice(None), slice(1)])] = new
        return f"{name} of {kind} {place} holds {new}"
    elif isinstance(old, dict) and "shape" in old:
        shape = old["shape"]
        moved = np.add(shape, pick([-1, 1]) * pick(np.eye(len(shape), dtype=int))).tolist()
        shapes = [moved, moved, shape[::-1], shape[1:], [*shape, 1], [0, *shape[1:]]]
        others = [
            {"start": old.get("start", 0) + pick([4, -8])},
            {"dtype": pick(["<i8", "|b1", "|O"])},
        ]
        new = old | pick([{"shape": other} for other in shapes] + others)
    owner[key] = new
    return f"{name} of {kind} {place} is {str(new)[:60]}, not {str(old)[:60]}"
