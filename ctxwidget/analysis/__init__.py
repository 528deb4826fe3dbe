"""Answers that are computed from a meter: what fills a prompt, what missed the cache, what is left.

Nothing here runs while an agent is being recorded, and nothing here writes to the ledger. `Answers`
(`answers.py`) is the way in. It works a conversation out when it is first asked about, and after
that only reads what is new. A late event can revise a request, so a `ConversationAnalysis`
(`conversation.py`) keeps checkpoints, and goes back to the one before the revision.

A provider reports a prompt's size and not its parts, and its tokenizer is seldom public. So each
item gets an estimate with a doubt (`priors.py`), and the measured growth of the prompt is divided
among the new items in the way that best fits those (`apportion.py`). An item keeps that size for as
long as it stays (`anchoring.py`). The parts therefore always add up to the measurement, and errors
do not pile up. What no item can explain is called unattributed, and is never spread over the rest.

`difference.py` and `inventory.py` say which items came and went, `misses.py` which requests paid
again for a prefix, and `forecast.py` how many more requests fit. `tracer.py` turns a conversation
into the items that each request added and dropped, and `profile.py` gives those the bill.
`dataframes.py` gives it all to users as tables. `estimating/` sizes a prompt before it is sent.
"""
