import pytest

from ctxwidget.core.caching import cache_rules


@pytest.mark.parametrize(
    ("model", "format", "is_marked", "minimum"),
    [
        ("claude-sonnet-4-6", "anthropic", True, 1024),
        ("claude-opus-4-20250514", "anthropic", True, 1024),
        ("claude-sonnet-5-20260630", "anthropic", True, 1024),
        ("claude-opus-5", "claude-transcript", True, 512),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "bedrock", True, 4096),
        ("anthropic/claude-opus-4.7", "openai-chat", True, 2048),
        ("gpt-4o-mini", "langchain", False, 1024),
        ("gpt-5-2025-08-07", "openai-chat", False, 1024),
        ("gpt-5.5", "codex", False, 1024),
        ("gpt-5.6", "openai-responses", True, 1024),
        ("models/gemini-2.5-pro", "gemini", False, 2048),
        ("gemini-3.5-flash", "otel", False, 4096),
    ],
)
def test_a_model_has_its_makers_rules_in_any_format(model, format, is_marked, minimum):
    rules = cache_rules(model, format)
    assert (rules.is_marked, rules.minimum_tokens) == (is_marked, minimum)
    assert rules.source.startswith("https://")


@pytest.mark.parametrize(
    ("model", "format", "is_marked"),
    [
        ("our-alias", "anthropic", True),
        ("claude-lyric-9", "otel", True),
        ("gpt-oss-20b", "openai-chat", False),
        (None, "gemini-interactions", False),
    ],
)
def test_rules_that_are_assumed_have_no_source(model, format, is_marked):
    rules = cache_rules(model, format)
    assert (rules.is_marked, rules.source) == (is_marked, None)


def test_an_unknown_model_in_an_unknown_format_has_no_rules():
    assert cache_rules("mystery", "otel") is None
