"""The view of many runs: their curves, their bills by group, and a table.

`frame.py` turns a `RunSet` into all that the page shows. `parameters.py` spells and orders the
parameters' values, and `groups.py` sorts the runs by one. `widget.py` sends that frame to a live
page whenever a run changes. `html.py` writes it into a report, and draws the same picture with no
script for a saved notebook. Filtering needs no kernel, so it is the page's: `compare/filter.ts`.

A sweep may have thousands of runs, so each curve is reduced to a share of a fixed number of points,
and only the run that is open is sent in full.
"""
