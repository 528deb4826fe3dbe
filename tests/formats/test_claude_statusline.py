from formats.inputs import fed, reading, status_line


def test_a_reading_and_a_window_and_no_bill():
    monitor = fed(status_line("s", 5000, 40, size=1_000_000))
    assert (reading(monitor), monitor.context.capacity) == ((5040, "measured"), 1_000_000)
    assert (monitor.turn.total, monitor.billed.total) == (None, None)


def test_before_the_first_request_only_the_window_is_known():
    monitor = fed(status_line("s", None, None), status_line("s", 0, 0))
    assert (reading(monitor), monitor.context.capacity) == ((None, "unknown"), 200_000)
    assert monitor.compactions == ()


def test_one_request_shown_many_times_is_one_row():
    counts = [(5000, 1), (5000, 40), (5000, 40), (6000, 2)]
    monitor = fed(*(status_line("s", *pair) for pair in counts))
    assert (reading(monitor), len(monitor.to_frame())) == ((6002, "measured"), 2)


def test_a_reading_that_goes_away_was_compacted():
    monitor = fed(status_line("s", 5000, 40), *[status_line("s", None, None)] * 2)
    assert (reading(monitor), monitor.context.last_known) == ((None, "unknown"), 5040)
    assert [compaction.inferred for compaction in monitor.compactions] == [True]


def test_a_new_session_starts_unknown_with_no_compaction():
    monitor = fed(status_line("s", 5000, 40), status_line("t", None, None))
    assert (reading(monitor), monitor.compactions) == ((None, "unknown"), ())


def test_a_change_of_model_changes_the_window():
    monitor = fed(status_line("s", 50, 4), status_line("s", 50, 4, "claude-opus-5[1m]", 1_000_000))
    assert (monitor.context.model, monitor.context.capacity) == ("claude-opus-5[1m]", 1_000_000)
