"""Logs of Inspect, in which each sample of each epoch is a run.

`reader` takes one sample at a time from an `.eval` archive (`eval_file`) or a `.json` log
(`json_file`), as the few fields that `schema` names. `parameters` gives its settings and scores.
`decoder` gives its requests: `places` says whose each is, and `prompts` what it was sent.

The log states every conversation and compaction, so nothing is inferred from the prompts.
"""
