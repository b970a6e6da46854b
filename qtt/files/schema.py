"""How one kind of record is declared."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

REQUIRED = object()


@dataclass(frozen=True)
class Field:
    """One stored value.

    Attributes
    ----------
    axes
        A letter for each axis. A capital has one length in a file, and others in a record.
    least
        A bound on its entries.
    default
        Its value in files that were written before it existed.
    attribute
        Its name in the class, if that is not its name in the file.
    is_lazy
        Whether the class holds a function that gives it.
    is_finite
        Whether its arrays are free of infinities. None may hold NaN.
    """

    axes: str = ""
    least: float | None = None
    default: Any = REQUIRED
    attribute: str = ""
    is_lazy: bool = False
    is_finite: bool = True


class Kind:
    """A kind of record: the class that holds it, by its path under `qtt`, and its fields.

    `split` takes an object to the fields' values and `join` takes them back, where these are not
    the object's own attributes. `dropped` names the attributes that are left out on purpose.
    """

    def __init__(
        self,
        path: str,
        plain: str = "",
        /,
        *,
        split: Callable[[Any], dict[str, Any]] | None = None,
        join: Callable[..., Any] | None = None,
        dropped: tuple[str, ...] = (),
        **described: Field,
    ) -> None:
        self.path, self.split, self.join, self.dropped = f"qtt.{path}", split, join, dropped
        self.fields = dict.fromkeys(plain.split(), Field()) | described
        self.attributes = {name: field.attribute or name for name, field in self.fields.items()}

    @cached_property
    def holder(self) -> Any:
        """The class. It is imported on first use, so that loading a function imports no model."""
        return resolve_name(self.path)

    def values(self, value: Any) -> dict[str, Any]:
        """What to store of an object, by field."""
        if self.split:
            return self.split(value)
        known = {*self.attributes.values(), *self.dropped}
        for field in fields(value) if is_dataclass(value) else ():
            is_unknown = field.init and field.name not in known
            if is_unknown and getattr(value, field.name) is not field.default:
                raise TypeError(f"The file format has no field for {self.path}.{field.name}.")
        return {name: getattr(value, attribute) for name, attribute in self.attributes.items()}

    def completed(self, values: dict[str, Any]) -> dict[str, Any]:
        """A record's values, with the defaults of those that it lacks."""
        if unknown := values.keys() - self.fields.keys():
            raise ValueError(f"{min(unknown)!r} is unknown, unless a newer qtt wrote it")
        return {
            name: f.default for name, f in self.fields.items() if f.default is not REQUIRED
        } | values
