"""Notices, bills of "at least" and guessed subagents, in Chromium."""

import csv

import pytest
from browser.reports import open_report, violations
from browser.scenarios import with_gaps
from browser.test_view import LEAKS
from playwright.sync_api import expect
from runs.sweeps import run

import ctxwidget

pytestmark = pytest.mark.slow
LOOKS = pytest.mark.parametrize(("theme", "width"), [("light", 984), ("dark", 344)])


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@LOOKS
def test_a_monitor_with_a_gap(page, tmp_path, theme, width):
    card = open_report(page, with_gaps(), tmp_path, theme=theme, width=width)
    expect(card.get_by_role("list", name="Notices")).to_contain_text("include_usage")
    expect(card.locator(".stat b")).to_have_text(["—", "at least 60,320", "at least $0.60"])
    expect(card.locator(".caveat")).to_have_text("guessed")
    assert card.evaluate(LEAKS) == []
    assert violations(page) == []

    card.locator(".disclosure", has_text="Requests").click()
    rows = downloaded(page, "Export CSV")
    assert [row["is_complete"] for row in rows] == ["true", "true", "false"]
    assert {row["is_run_complete"] for row in rows} == {"false"}
    # Nothing had been missed by the first request.
    card.get_by_role("slider").press("Home")
    expect(card.locator(".stat b")).to_have_text(["20,100", "20,100", "$0.20"])


@LOOKS
def test_a_comparison_with_a_gap(page, tmp_path, theme, width):
    ctxwidget.Runs({"short": with_gaps(), "whole": run(990)}).to_html(tmp_path / "runs.html")
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 1200})
    page.goto((tmp_path / "runs.html").as_uri())
    expect(page.locator(".runs-headline")).to_contain_text("at least 61.3k · at least $0.60")
    expect(page.get_by_role("list", name="Notices")).to_contain_text("include_usage")
    expect(page.locator(".runs-bills li b")).to_have_text(["≥ 60.3k", "1k"])
    expect(page.locator("tbody tr", has_text="1 notice")).to_contain_text("≥ 60,320")
    assert violations(page) == []
    rows = downloaded(page, "Download CSV")
    assert [(row["is_complete"], bool(row["notices"])) for row in rows] == [
        ("false", True),
        ("true", False),
    ]
