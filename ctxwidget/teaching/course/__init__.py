"""The course of five notebooks: copying it, and what its lessons import."""

from . import practice
from ._checking import check
from ._copying import copy_course

__all__ = ["check", "copy_course", "practice"]
