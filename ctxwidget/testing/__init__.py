"""Assertions that make a test fail when an agent's context or bill regresses."""

from ._assertions import BudgetError, assert_baseline, assert_budget

__all__ = ["BudgetError", "assert_baseline", "assert_budget"]
