"""Values that are found on first use. A file holds the value, or the call that gives it."""

from collections.abc import Callable
from functools import partial
from inspect import ismethod, unwrap
from typing import Any

from qtt.files.schemas import COSTLY_RECIPES, RECIPES

RECIPE_NAMES = {path: name for name, path in RECIPES.items()}


def recipe(lazy: Callable[[], Any]) -> partial[Any] | None:
    """The call behind a lazy field, if a file can hold it."""
    call = unwrap(lazy)
    call = call if isinstance(call, partial) else partial(call)
    function: Any = call.func
    arguments = call.args
    if ismethod(function):
        arguments, function = (function.__self__, *arguments), function.__func__
    is_known = path_of(function) in RECIPE_NAMES and not call.keywords
    return partial(function, *arguments) if is_known else None


def is_costly(lazy: Callable[[], Any]) -> bool:
    """Whether a lazy field is a recipe that saving should not run."""
    call = recipe(lazy)
    return call is not None and RECIPE_NAMES[path_of(call.func)] in COSTLY_RECIPES


def giving(value: Any) -> Callable[[], Any]:
    return lambda: value


def path_of(named: Any) -> str:
    """The dotted path of a class or a function."""
    return f"{getattr(named, '__module__', '')}.{getattr(named, '__qualname__', '')}"
