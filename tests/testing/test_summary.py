"""The Markdown for a CI job's summary, as a real parser reads it."""

import pytest
from markdown_it import MarkdownIt
from runs.sweeps import response, run
from traffic import body, fed, usage

from ctxwidget.cli import main
from ctxwidget.testing import BudgetError, assert_baseline, assert_budget

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CTXWIDGET_SUMMARY", raising=False)
    return tmp_path / "summary.md"


def rows(file):
    """The cells of each table row, by its first."""
    found, cells = {}, []
    for token in MARKDOWN.parse(file.read_text("utf-8")):
        if token.type == "tr_open":
            cells = []
        elif token.type == "inline":
            cells.append(token.content)
        elif token.type == "tr_close":
            found[cells[0]] = cells[1:]
    return found


def test_a_budget_that_is_met(file):
    assert_budget(run(900, 1990), max_context=5000, max_fraction=0.5, capacity=8000, summary=file)
    assert "### ✅ Context budget met · ` tests/testing/test_summary.py::" in file.read_text(
        "utf-8"
    )
    assert rows(file) == {
        "Figure": ["This run", "Limit"],
        "Peak context (tokens)": ["2,000", "5,000"],
        "Peak share of the window": ["25.0%", "50.0%"],
        "Billed (tokens)": ["2,910", "—"],
        "Cost": ["$0.0030", "—"],
        "From the cache": ["0.0%", "—"],
        "Compactions": ["0", "—"],
        "Requests": ["2", "—"],
    }


def test_a_failure_has_the_change_from_the_baseline_and_the_reason(file):
    assert_baseline(run(990), "agent.json", update=True)
    with pytest.raises(BudgetError):
        assert_baseline(run(1190), "agent.json", tolerance={"billed": None}, summary=file)
    assert rows(file)["Peak context (tokens)"] == ["**1,200** ❌", "1,000", "+20.0%", "1,050"]
    assert rows(file)["Billed (tokens)"] == ["1,200", "1,000", "+20.0%", "not checked"]
    assert "### ❌ Context baseline not met" in (text := file.read_text("utf-8"))
    assert "Context passed 1,050 tokens at request 1" in text


def test_what_is_unknown_or_a_floor_says_so(file):
    local = fed([body(usage(90, 0, 0, 10), model="mine"), body(None, model="mine")])
    with pytest.raises(BudgetError):
        assert_budget(local, max_requests=9, summary=file)
    assert rows(file)["Billed (tokens)"][0] == "at least 100"
    assert rows(file)["Cost"][0] == "unknown"


def test_it_appends_to_the_file_that_the_variable_names(file, monkeypatch):
    file.write_text("Earlier, with no line end")
    monkeypatch.setenv("CTXWIDGET_SUMMARY", str(file))
    assert_baseline(run(90), "agent.json", update=True)
    with pytest.raises(BudgetError):
        assert_baseline(run(90), "missing.json")
    html = MARKDOWN.render(file.read_text("utf-8"))
    assert html.startswith("<p>Earlier, with no line end</p>\n<h3>✅ Context baseline updated")
    assert "There is no baseline at missing.json" in html


def test_an_empty_name_writes_nothing(file, monkeypatch):
    monkeypatch.setenv("CTXWIDGET_SUMMARY", "")
    assert_budget(run(90), max_context=100, summary="")
    assert not list(file.parent.iterdir())


@pytest.mark.parametrize(
    "name",
    ["a|b\\|c", "<img src=x>", "[a](b) *c* ~~d~~", "`a`` <b>", "a\n```\n# b", "````", "\udc80"],
)
def test_a_name_stays_text(file, name):
    def shape(name):
        file.unlink(missing_ok=True)
        with pytest.raises(BudgetError):
            assert_budget({name: fed(response(90, model=name))}, max_context=9, summary=file)
        tokens = MARKDOWN.parse(file.read_text("utf-8"))
        return [each.type for token in tokens for each in (token, *(token.children or ()))]

    assert shape(name) == shape("plain")


def test_of_many_runs_those_that_failed_come_first(file):
    runs = {f"run-{number}": run(90) for number in range(30)} | {"large": run(990)}
    with pytest.raises(BudgetError):
        assert_budget(runs, max_context=100, summary=file)
    text = file.read_text("utf-8")
    assert text.index("Run ` large `") < text.index("Run ` run-0 `")
    assert "11 more runs are not shown." in text


def test_the_command(file):
    run(990).save("run.jsonl")
    check = ["check", "run.jsonl", "--baseline", "agent.json", "--summary", str(file)]
    assert main([*check, "--update-baseline"]) == 0
    run(790).save("run.jsonl")
    assert main([*check, "--max-context", "500"]) == 1
    headings = [each for each in file.read_text("utf-8").splitlines() if each.startswith("#")]
    assert [each.split(" · ")[0] for each in headings] == [
        "### ✅ Context baseline updated",
        "### ❌ Context budget not met",
        "### ✅ Context baseline met",
    ]
    assert rows(file)["Billed (tokens)"] == ["800", "1,000", "-20.0%", "1,050"]


@pytest.mark.parametrize("others", [[], ["run.jsonl"]])
def test_a_log_that_cannot_be_read_is_no_success(file, others):
    run(90).save("run.jsonl")
    assert main(["check", "gone.jsonl", *others, "--max-context=1k", f"--summary={file}"]) == 2
    assert "❌" in (text := file.read_text("utf-8"))
    assert "Cannot read" in text
