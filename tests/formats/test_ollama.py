from formats.inputs import advice, fed, ollama, reading, split

DONE = ollama(True, prompt_eval_count=100, eval_count=7)


def test_the_cache_is_inside_the_prompt():
    assert split(fed(DONE | {"prompt_eval_cached_count": 80}).billed) == (20, 80, None, 7)


def test_generate():
    piece = {"model": "qwen3", "response": "Hi", "done": False}
    monitor = fed(piece, piece)
    assert reading(monitor) == (None, "updating")
    monitor.feed(piece | {"done": True, "prompt_eval_count": 10, "eval_count": 2})
    assert (reading(monitor), monitor.billed.requests) == ((12, "measured"), 1)


def test_a_missing_prompt_count_is_not_zero():
    monitor = fed(DONE, ollama(True, eval_count=3))
    assert (reading(monitor), monitor.billed.total) == ((107, "stale"), 110)
    assert "Update the Ollama server" in advice(monitor)


def test_a_call_in_an_earlier_line_keeps_the_turn_going():
    call = ollama(False, {"tool_calls": [{"function": {"name": "ls"}}]})
    assert fed(ollama(False), call, DONE, DONE).turn.total == 214


def test_loading_a_model_is_no_request():
    assert reading(fed(DONE, ollama(True, done_reason="load"))) == (107, "measured")


def test_an_error_line_fails_the_request():
    monitor = fed(DONE, ollama(False), {"error": "the runner has stopped"})
    assert list(monitor.to_frame()["status"]) == ["completed", "failed"]
