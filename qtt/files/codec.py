"""Models as a flat list of JSON records, which refer to earlier records and to arrays."""

import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from qtt.data.samples import Samples
from qtt.files.checks import check_axes, check_ranges, check_types, check_values
from qtt.files.kinds import KINDS
from qtt.files.pooling import Pooled
from qtt.inference.estimates import Estimate
from qtt.kernels.compiler import Array
from qtt.models.gaussian_process.posterior import Posterior
from qtt.spaces.bases import Custom
from qtt.spaces.tree import Tree

DTYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}
LAZY = ("inflation", "function", "variance")  # An estimate's parts that are found on first use.
MOST_SHARING = 1000  # How many times its own size a file may be, were no part shared.
STORED = {"table": "board", "model_weight": "choices", "inflation": "spread"}
NAMES = {kind: name for name, kind in KINDS.items()}


class Encoder:
    def __init__(self, samples: bool) -> None:
        self.samples = samples
        self.records: dict[str, int] = {}  # By their text, so that equal ones are written once.
        self.numbers = bytearray()
        self.feature_maps: list[Callable[..., Any]] = []
        # Each object is held beside its code, so that its id is not given to another.
        self._known: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, Samples) and not self.samples:
            return None
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return {"float": str(value)} if isinstance(value, float) and value - value else value
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        if isinstance(value, frozenset):
            return {"set": sorted(value)}
        if id(value) not in self._known:
            code = self._array(value) if isinstance(value, np.ndarray) else self._record(value)
            self._known[id(value)] = value, code
        return self._known[id(value)][1]

    def _array(self, array: Array) -> dict[str, Any]:
        dtype, start = DTYPES[array.dtype.kind], len(self.numbers)
        self.numbers += array.astype(dtype).tobytes()
        self.numbers += bytes(-len(self.numbers) % 8)
        return {"start": start, "dtype": dtype, "shape": array.shape}

    def _record(self, value: Any) -> dict[str, int]:
        if type(value) is Posterior and not self.samples:
            value = Pooled.of(value)
        parts = self._parts(value)
        stored = {} if hasattr(value, "low") else STORED
        content = {stored.get(name, name): self.encode(part) for name, part in parts.items()}
        text = json.dumps({"kind": NAMES[type(value)], "fields": content}, separators=(",", ":"))
        return {"record": self.records.setdefault(text, len(self.records))}

    def _parts(self, value: Any) -> dict[str, Any]:
        if isinstance(value, Tree):
            pairs = zip(value.leaf_at, value.children, strict=True)
            return {"postfix": [-len(family) or leaf for leaf, family in pairs]}
        parts = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        if isinstance(value, Estimate):
            parts = {
                k: v
                for k, v in parts.items()
                if k not in ("parts", "refit", "leverages", "weighs_noise")
            }
            parts |= {name: parts[name]() for name in LAZY}
        elif isinstance(value, Custom):
            if value.features not in self.feature_maps:
                self.feature_maps.append(value.features)
            parts["features"] = self.feature_maps.index(value.features)
        return parts


class Decoder:
    def __init__(self, numbers: bytearray, feature_maps: Sequence[Callable[..., Any]]) -> None:
        self.numbers, self.feature_maps = numbers, feature_maps
        # One pass clears all arrays, unless some integers read as NaN.
        self.is_finite = np.isfinite(np.frombuffer(numbers, "<f8")).all()
        self.objects: list[Any] = []
        self.sizes: list[int] = []  # Each record's entries, with those of all that it refers to.

    def decode_all(self, records: list[dict[str, Any]], header_bytes: int) -> Any:
        """The object of the last record."""
        most = MOST_SHARING * (len(self.numbers) + header_bytes)
        lengths: dict[str, int] = {}
        for record in records:
            self.sizes.append(1)
            parts = {name: self._decode(code) for name, code in record["fields"].items()}
            parts = {{b: a for a, b in STORED.items()}.get(k, k): v for k, v in parts.items()}
            if (most := most - self.sizes[-1]) < 0:
                raise ValueError("its parts refer to each other too many times")
            if record["kind"] not in KINDS:
                raise ValueError(f"{record['kind']!r} is unknown, unless a newer qtt wrote it")
            check_axes(record["kind"], parts, lengths)
            check_ranges(record["kind"], parts)
            self.objects.append(self._build(KINDS[record["kind"]], parts))
        return self.objects[-1]

    def _decode(self, code: Any) -> Any:
        if type(code) is list:
            return tuple(map(self._decode, code))
        if type(code) is not dict:
            return code
        if "shape" in code:
            return self._array(code["start"], code["dtype"], code["shape"])
        if "record" in code and (place := code["record"]) >= 0:
            self.sizes[-1] += self.sizes[place]
            return self.objects[place]
        return frozenset(code["set"]) if "set" in code else float(code["float"])

    def _array(self, start: int, dtype: str, shape: list[int]) -> Array:
        if start < 0 or start % 8 or dtype not in DTYPES.values() or -1 in shape:
            raise ValueError("an array has a wrong place, type or shape")
        array: Array = np.ndarray(shape, dtype, self.numbers, start)
        if not (self.is_finite or np.isfinite(array).all()):
            raise ValueError("an array is not finite")
        self.sizes[-1] += array.size
        return array

    def _build(self, kind: type, parts: dict[str, Any]) -> Any:
        if kind is Tree:
            return _tree(parts["postfix"])
        if kind is Estimate:
            parts |= {name: _giving(parts[name]) for name in LAZY}
        elif kind is Custom:
            parts["features"] = self.feature_maps[parts["features"]]
        check_types(kind, parts)
        value = kind(**parts)
        check_values(value)
        return value


def _giving(value: Any) -> Callable[[], Any]:
    return lambda: value


def _tree(postfix: Sequence[int]) -> Tree:
    stack: list[Any] = []
    for entry in postfix:
        if entry < 0:
            stack[entry:] = [tuple(stack[entry:])]
        else:
            stack.append(entry)
    (nested,) = stack
    return Tree(nested)
