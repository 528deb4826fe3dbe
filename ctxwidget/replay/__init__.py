"""What a run would have filled and cost under other policies, another cache, model or window.

A replay walks each conversation's trace (`analysis/trace.py`), and lets the policies edit the
prompt before each request (`draft.py`). A model of the provider's cache says what each prompt reads
and writes (`cache.py`).

No model of a cache is exact, so the run is first walked with no change (`recording.py`). Where the
model and the record then disagree, the record is right: a miss that no rule explains happens in the
replay too, and so does a hit on something cached before the run began (`serving.py`).

The result is a list of ordinary records (`walk.py`, `passes.py`, `bills.py`), with one that marks
them as a simulation. `suggestions.py` tries the changes that a run's own evidence points to.
"""
