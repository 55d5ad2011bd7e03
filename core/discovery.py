"""Lets each feature declare its own URLs and navigation, so that no file has to list them all."""

import pkgutil
from importlib import import_module
from typing import Any


def gather(package: str, name: str) -> list[Any]:
    """Joins the lists called `name` in a package's modules and subpackages, in alphabetical order."""
    found = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return [item for module in found for item in getattr(import_module(module.name), name, [])]
