"""Answers that are computed from a meter."""
