"""A context meter for LLM agents that lives in the notebook."""

__version__ = "0.1.0"
