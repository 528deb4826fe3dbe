"""The ways in which live traffic reaches a meter."""
