"""The wire formats that the server speaks, one to a module."""

from .anthropic import Anthropic
from .base import Protocol

PROTOCOLS: tuple[type[Protocol], ...] = (Anthropic,)
