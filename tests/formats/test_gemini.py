import pytest
from formats.inputs import fed, gemini, loaded, reading, split
from google.genai import _extra_utils, types


def test_tool_results_and_thoughts_are_counted_apart_and_the_cache_inside():
    counts = {"prompt": 1000, "cachedContent": 600, "toolUsePrompt": 50}
    billed = fed(gemini("a", "STOP", candidates=20, thoughts=70, **counts)).billed
    assert (split(billed), billed.reasoning) == ((450, 600, None, 90), 70)


def test_a_later_chunk_keeps_the_counts_that_it_leaves_out():
    monitor = fed(gemini("a"), gemini("a", prompt=1000, cachedContent=600, thoughts=70, total=1070))
    assert reading(monitor) == (1070, "updating")
    monitor.feed(gemini("a", "STOP", prompt=990, candidates=20))
    assert (split(monitor.billed), monitor.context.state) == ((390, 600, None, 90), "measured")


def test_a_call_in_an_earlier_chunk_keeps_the_turn_going():
    monitor = fed(
        gemini("a"),
        gemini("a", part={"functionCall": {"name": "ls"}}),
        gemini("a", "STOP", prompt=10, candidates=1),
        gemini("b", "STOP", prompt=20, candidates=2),
    )
    assert monitor.turn.total == 33


def test_without_ids_a_finish_reason_parts_the_requests():
    counts_alone = {"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 2}}
    stream = [gemini(None, prompt=10), gemini(None, "STOP", candidates=1), counts_alone]
    monitor = fed(*stream, *stream)
    assert (reading(monitor), monitor.billed.total) == ((12, "measured"), 24)


def test_a_blocked_prompt_ends_the_request():
    blocked = {
        "promptFeedback": {"blockReason": "SAFETY"},
        "usageMetadata": {"promptTokenCount": 9},
    }
    assert reading(fed(blocked)) == (9, "measured")


def test_an_error_or_a_cut_is_stale(tmp_path):
    begun = gemini("a", prompt=10, candidates=1)
    assert reading(fed(begun, {"error": {"code": 503}})) == (11, "stale")
    assert reading(loaded(tmp_path, begun)) == (11, "stale")


def test_the_sdks_object_and_its_dumps_agree():
    body = gemini("a", "STOP", prompt=10, candidates=1) | {"modelVersion": "gemini-2.5-pro"}
    sdk = types.GenerateContentResponse.model_validate(body)
    for event in (sdk, sdk.model_dump(), sdk.to_json_dict(), sdk.model_dump(by_alias=True)):
        monitor = fed(event)
        assert (reading(monitor), monitor.context.model) == ((11, "measured"), "gemini-2.5-pro")


def test_a_response_that_the_sdk_merged_is_an_upper_bound():
    hops = [
        gemini("a", "CONTINUATION", prompt=100, candidates=50),
        gemini("b", "STOP", prompt=150, candidates=5),
    ]
    responses = [types.GenerateContentResponse.model_validate(hop) for hop in hops]
    assert reading(fed(_extra_utils.merge_continuation_responses(responses))) == (
        305,
        "upper_bound",
    )


def interaction(id, status, prompt=None, **more):
    usage = prompt and {"total_input_tokens": prompt, "total_output_tokens": 5} | more
    return {"id": id, "object": "interaction", "status": status, "usage": usage}


def test_interactions_whole_and_streamed():
    monitor = fed(
        interaction("a", "requires_action", 100, total_cached_tokens=60, total_thought_tokens=7),
        {"event_type": "interaction.created", "interaction": interaction("b", "in_progress")},
        {"event_type": "step.delta", "delta": {"text": "Hi."}},
    )
    assert (split(monitor.billed), reading(monitor)) == ((40, 60, None, 12), (112, "updating"))
    ending = interaction("b", "completed", 200)
    monitor.feed({"event_type": "interaction.completed", "interaction": ending})
    assert (reading(monitor), monitor.turn.total) == ((205, "measured"), 317)


@pytest.mark.slow
def test_an_interaction_as_the_sdks_object():
    from google.genai.interactions import Interaction

    sdk = Interaction.model_validate(interaction("a", "completed", 250, initial_input_tokens=100))
    assert reading(fed(sdk)) == (255, "upper_bound")


def test_an_interaction_that_fails():
    created = {"event_type": "interaction.created", "interaction": interaction("a", "in_progress")}
    monitor = fed(created, {"event_type": "error", "error": {"message": "No."}})
    assert list(monitor.to_frame()["status"]) == ["failed"]
