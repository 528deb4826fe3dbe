"""The size of a prompt that has not been sent.

Most of it was sent before, and the provider counted that. So `anchors` finds the measured prompt
that has most in common with it, and `tally` takes off what was dropped and adds what is new. New
text is sized by `calibration`, which learns the model's tokenizer from the text that was measured,
and knows how little that says of another kind of text. `windows` says what it must fit in.

An estimate is a function of the records and the request alone. The `Estimator` has an outliner of
its own, and remembers only what spares it from reading a text twice.
"""
