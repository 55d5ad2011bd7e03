"""Importing a module here makes its jobs known to the workers."""

from graders import deletion

__all__ = ["deletion"]
