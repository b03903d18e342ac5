"""Replaces methods of mpi4py's extension types."""

from __future__ import annotations

import ctypes
import gc
from typing import Any, Callable, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])


def replace(owner: type, name: str, method: Callable[..., Any]) -> None:
    """Puts `method` in the place of `owner.name`, for subclasses and existing instances too."""
    native = getattr(owner, name)
    method.__name__, method.__qualname__ = name, f"{owner.__name__}.{name}"
    method.__doc__ = native.__doc__
    is_classmethod = getattr(native, "__self__", None) is owner
    # An extension type refuses setattr, but the collector hands out the dict behind its proxy.
    (attributes,) = gc.get_referents(vars(owner))
    attributes[name] = classmethod(method) if is_classmethod else method
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def method_of(owner: type) -> Callable[[Method], Method]:
    """Decorates a function that replaces the method of the same name."""

    def decorate(method: Method) -> Method:
        replace(owner, method.__name__, method)
        return method

    return decorate
