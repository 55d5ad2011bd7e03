"""Importing a module here makes its jobs known to the workers."""

from graders import deletion
from graders.importing import uploads

__all__ = ["deletion", "uploads"]
