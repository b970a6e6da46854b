"""Values that are found on first use. A file holds the value, or the call that gives it."""

from collections.abc import Callable
from functools import partial
from inspect import unwrap
from typing import Any

from qtt.files.schemas import RECIPES

RECIPE_NAMES = {path: name for name, path in RECIPES.items()}


def recipe(lazy: Callable[[], Any]) -> partial[Any] | None:
    """The call behind a lazy field, if a file can hold it."""
    call = unwrap(lazy)
    is_positional = isinstance(call, partial) and not call.keywords
    return call if is_positional and path_of(call.func) in RECIPE_NAMES else None


def giving(value: Any) -> Callable[[], Any]:
    return lambda: value


def path_of(named: Any) -> str:
    """The dotted path of a class or a function."""
    return f"{getattr(named, '__module__', '')}.{getattr(named, '__qualname__', '')}"
