"""ATIF trajectories, and the folders in which Harbor keeps them.

A run is a trajectory and the files that it names: its continuations, its subagents and its
summarisers. `files` finds those, and `decoder` turns their steps into events. In a Harbor job
each `trial`'s folder is one run, even with no trajectory, so that one that crashed still counts.
"""
