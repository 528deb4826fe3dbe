"""What a sweep found: each group's means with their intervals, as a table or a figure.

Runs of one task are alike, so the task is the unit: `groups.py` sorts runs into groups and averages
each task's runs, and `intervals.py` resamples those averages. `table.py` and `plot.py` present the
result. The page filters runs with no kernel, so `js/src/compare/estimates.ts` has the same
arithmetic, and `js/test/estimates.json` holds the two together.

A replay takes the steps of its original under another prompt, which says nothing of how well that
would have gone. So it has no score here, and shares no group with a measured run.
"""
