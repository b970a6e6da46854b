"""Models as a flat list of JSON records, which refer to earlier records and to arrays."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from pkgutil import resolve_name
from typing import Any

import numpy as np

from qtt.files.checks import check_fields, check_rules, check_types
from qtt.files.pooling import Pooled
from qtt.files.recipes import RECIPE_NAMES, giving, path_of, recipe
from qtt.files.schema import Field, Kind
from qtt.files.schemas import KINDS, RECIPES, WITH_ROWS
from qtt.kernels.compiler import Array

DTYPES = {"f": "<f8", "c": "<c16", "i": "<i8", "u": "<i8", "b": "|b1"}
SINGLE = "<f4"
MOST_SHARING = 1000  # How many times its own size a file may be, were no part shared.

NAMES = {kind.path: name for name, kind in KINDS.items()}


class Encoder:
    def __init__(self, samples: bool) -> None:
        self.samples = samples
        self.records: dict[str, int] = {}  # By their text, so that equal ones are written once.
        self.numbers = bytearray()
        self.feature_maps: list[Callable[..., Any]] = []
        # Each object is held beside its code, so that its id is not given to another.
        self._known: dict[int, tuple[Any, Any]] = {}
        self._pooled: set[int] = set()

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return {"float": str(value)} if isinstance(value, float) and value - value else value
        if isinstance(value, tuple | list) and not hasattr(value, "_fields"):
            return [self.encode(item) for item in value]
        if isinstance(value, frozenset):
            return {"set": sorted(value)}
        if isinstance(value, dict):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, partial):
            return {"recipe": RECIPE_NAMES[path_of(value.func)], "of": self.encode(value.args)}
        if id(value) not in self._known:
            code = self._array(value) if isinstance(value, np.ndarray) else self._record(value)
            self._known[id(value)] = value, code
        return self._known[id(value)][1]

    def _array(self, array: Array) -> dict[str, Any]:
        dtype, start = DTYPES[array.dtype.kind], len(self.numbers)
        if array.dtype == float and 1 < array.size <= start and (array == array.flat[0]).all():
            return {"fill": array.flat[0], "shape": array.shape}
        dtype = SINGLE if array.dtype == np.float32 else dtype
        self.numbers += array.astype(dtype, copy=False).tobytes()
        self.numbers += bytes(-len(self.numbers) % 8)
        return {"start": start, "dtype": dtype, "shape": array.shape}

    def _record(self, value: Any) -> dict[str, int] | None:
        if (name := NAMES.get(path_of(type(value)))) is None:
            raise TypeError(f"The file format has no kind for {path_of(type(value))}.")
        if not self.samples and name in ("samples", "rows"):
            return None
        if not self.samples and name in WITH_ROWS and id(value) not in self._pooled:
            return self.encode(Pooled.of(value))
        if isinstance(value, Pooled):
            self._pooled.add(id(value.posterior))
        kind = KINDS[name]
        values = kind.values(value)
        values |= {k: recipe(v) or v() for k, v in values.items() if kind.fields[k].is_lazy}
        if name == "custom":
            if value.features not in self.feature_maps:
                self.feature_maps.append(value.features)
            values["features"] = self.feature_maps.index(value.features)
        content = {field: self.encode(part) for field, part in values.items()}
        text = json.dumps({"kind": name, "fields": content}, separators=(",", ":"))
        return {"record": self.records.setdefault(text, len(self.records))}


class Decoder:
    def __init__(
        self, kinds: dict[str, Kind], numbers: bytearray, feature_maps: Sequence[Callable[..., Any]]
    ) -> None:
        self.kinds, self.numbers, self.feature_maps = kinds, numbers, feature_maps
        self.objects: list[Any] = []
        self.sizes: list[int] = []  # Each record's entries, with those of all that it refers to.
        self.lengths: dict[str, int] = {}  # Of the axes that records share.
        self.room = 0

    def decode_all(self, records: list[dict[str, Any]], header_bytes: int) -> Any:
        """The object of the last record."""
        self.room = MOST_SHARING * (len(self.numbers) + header_bytes)
        for record in records:
            if record["kind"] not in self.kinds:
                raise ValueError(f"{record['kind']!r} is unknown, unless a newer qtt wrote it")
            self.sizes.append(1)
            kind = self.kinds[record["kind"]]
            values = {
                name: self._decode(code, kind.fields.get(name, Field()).is_finite)
                for name, code in record["fields"].items()
            }
            self.objects.append(self._build(record["kind"], values))
        return self.objects[-1]

    def _decode(self, code: Any, is_finite: bool = True) -> Any:
        if type(code) is list:
            return tuple(map(self._decode, code))
        if type(code) is not dict:
            return code
        if "shape" in code:
            array = self._array(**code)
            if not (np.isfinite(array) if is_finite else ~np.isnan(array)).all():
                raise ValueError("an array is not finite")
            return array
        if "record" in code and (place := code["record"]) >= 0:
            self._count(self.sizes[place])
            return self.objects[place]
        if "dict" in code:
            return {key: self._decode(item) for key, item in code["dict"].items()}
        if "recipe" in code:
            return partial(resolve_name(RECIPES[code["recipe"]]), *self._decode(code["of"]))
        return frozenset(code["set"]) if "set" in code else float(code["float"])

    def _count(self, entries: int) -> None:
        self.sizes[-1] += entries
        self.room -= entries
        if self.room < 0:
            raise ValueError("its parts refer to each other too many times")

    def _array(
        self, shape: list[int], start: int = 0, dtype: str = "<f8", fill: float | None = None
    ) -> Array:
        is_placed = start >= 0 and not start % 8 and prod(shape) <= len(self.numbers)
        if not is_placed or dtype not in (*DTYPES.values(), SINGLE) or min(shape, default=0) < 0:
            raise ValueError("an array has a wrong place, type or shape")
        self._count(prod(shape))
        if fill is None:
            return np.ndarray(shape, dtype, self.numbers, start)
        return np.full(shape, fill, float)

    def _build(self, name: str, values: dict[str, Any]) -> Any:
        kind = self.kinds[name]
        values = kind.completed(values)
        check_fields(name, kind, values, self.lengths)
        if name == "custom":
            values["features"] = self.feature_maps[values["features"]]
        for field, value in values.items():
            if kind.fields[field].is_lazy and not isinstance(value, partial):
                values[field] = giving(value)
        arguments = {kind.attributes[field]: value for field, value in values.items()}
        if not kind.join:
            check_types(kind.holder, arguments)
        built = (kind.join or kind.holder)(**arguments)
        check_rules(name, built)
        return built
