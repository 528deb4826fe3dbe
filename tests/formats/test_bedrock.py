from formats.inputs import bedrock_stream, fed, loaded, reading, split


def converse(**usage):
    return {"output": {"message": {"content": []}}, "stopReason": "end_turn", "usage": usage}


def test_the_cache_is_outside_the_input_and_the_total_is_ignored():
    billed = fed(
        converse(
            inputTokens=10,
            outputTokens=5,
            totalTokens=15,
            cacheReadInputTokens=700,
            cacheReadInputTokenCount=700,
            cacheWriteInputTokenCount=90,
            cacheDetails=[{"ttl": "1h", "inputTokens": 60}, {"ttl": "5m", "inputTokens": 30}],
        )
    ).billed
    assert (split(billed), billed.cache_write_1h) == ((10, 700, 90, 5), 60)


def test_equal_counts_are_no_repeat():
    whole, stream = converse(inputTokens=10, outputTokens=1), bedrock_stream(10, 1)
    assert fed(whole, whole, *stream, *stream).billed.total == 44


def test_a_request_runs_until_its_metadata(tmp_path):
    events = [*bedrock_stream(10, 1), *bedrock_stream(20, 2)[:-1]]
    assert reading(fed(*events)) == (11, "updating")
    assert reading(loaded(tmp_path, *events)) == (11, "stale")


def test_an_exception_fails_the_request():
    monitor = fed(*bedrock_stream(10, 1)[:3], {"throttlingException": {"message": "Slow down."}})
    assert list(monitor.to_frame()["status"]) == ["failed"]


def test_a_tool_call_keeps_the_turn_going_unless_the_server_ran_it():
    call = {"toolUse": {"name": "ls"}}
    assert fed(*bedrock_stream(10, 1, call), *bedrock_stream(20, 2)).turn.total == 33
    monitor = fed(*bedrock_stream(10, 1, {"toolUse": {"type": "server_tool_use"}}))
    assert reading(monitor) == (11, "upper_bound")


def test_a_prompt_router_names_the_model():
    arn = "arn:aws:bedrock:us-east-1::foundation-model/amazon.nova-pro-v1:0"
    body = converse(inputTokens=10) | {"trace": {"promptRouter": {"invokedModelId": arn}}}
    assert fed(body).context.model == "amazon.nova-pro-v1:0"
