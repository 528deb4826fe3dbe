"""What each command does. Each gives the exit status."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ..core.encoding import printable
from ..runs.collection import Runs
from ..runs.finding import FoundFiles, describe_failure
from ..runs.loading import read_runs
from ..runs.tables import TypedTable, requests_table, runs_table, with_unread
from ..runs.text import describe_run, describe_runs
from ..storage.files import real_path
from ..testing import verdicts
from ..testing.baselines import DEFAULT_TOLERANCE
from ..testing.limits import Limits, Rules
from ..testing.summary import append_summary
from .command_line import OK, OVER_LIMIT, TROUBLE, complain, say
from .export import as_csv, as_json
from .suggesting import SuggestionReport


def summary(options: Namespace) -> int:
    if options.requests and not (options.json or options.csv):
        raise ValueError("--requests needs --json or --csv")
    runs, status = _load(options)
    entries = runs._set.entries()
    if entries and (options.json or options.csv):
        table = (
            requests_table(entries)
            if options.requests
            else with_unread(runs_table(entries), runs._set.unread_logs)
        )
        _export(table, options)
        _remark(runs)
    elif len(entries) == 1:
        say(describe_run(entries[0], options.locale))
    elif entries:
        say(describe_runs(runs._set, options.locale, most=None))
    return status


def report(options: Namespace) -> int:
    if options.output.suffix.lower() not in (".html", ".htm") and options.output.is_file():
        raise ValueError(f"{options.output} exists and is no HTML file, so it was not overwritten")
    runs, status = _load(options)
    # One run's own page has no place for the files that were not read, nor any groups.
    if len(runs) == 1 and not runs.errors and not options.group_by:
        runs[0].locale = options.locale
        runs[0].to_html(options.output)
    elif runs:
        runs.to_html(options.output, group_by=options.group_by, locale=options.locale)
    if runs:
        say(printable(f"Wrote {options.output}"))
        _remark(runs)
    return status


def suggest(options: Namespace) -> int:
    runs, status = _load(options)
    if not runs:
        return status
    found = SuggestionReport(runs._set, options.locale)
    if options.json or options.csv:
        _export(found.table(), options)
        sys.stdout.flush()
        for remark in found.remarks():
            complain(remark)
    else:
        say(found.text())
    return status


def check(options: Namespace) -> int:
    limits = Limits(**{name: getattr(options, name) for name in Limits.__struct_fields__})
    rules = Rules.of(subagents=options.subagents, allow=options.allow, capacity=options.capacity)
    baseline = options.baseline
    if baseline is None and (options.update_baseline or options.tolerance is not None):
        raise ValueError("--update-baseline and --tolerance need --baseline FILE")
    if baseline is None and not limits.given():
        raise ValueError("check needs a limit, such as --max-context 150k, or --baseline FILE")
    if baseline and not baseline.exists() and not options.update_baseline:
        raise ValueError(f"there is no baseline at {baseline}; write one with --update-baseline")
    runs, _ = _load(options, but=baseline)
    unread = verdicts.unread_files(runs, rules)
    status = TROUBLE if unread else OK
    # They have been named, and `status` stands for them.
    runs.errors.clear()
    if not runs or (status != OK and options.update_baseline):
        nothing = verdicts.Verdict(
            unread or ["No run was seen."], baseline, options.update_baseline
        )
        append_summary(nothing, options.summary)
        return TROUBLE
    found = [verdicts.over_budget(runs, limits, rules)] if limits.given() else []
    if options.update_baseline:
        if not any(each.problems for each in found):
            found.append(verdicts.store_baseline(runs, baseline, rules))
    elif baseline:
        tolerance = DEFAULT_TOLERANCE if options.tolerance is None else options.tolerance
        found.append(verdicts.over_baseline(runs, baseline, tolerance, rules))
    for each in found:
        append_summary(replace(each, problems=unread + each.problems), options.summary)
        for remark in each.remarks:
            complain(remark)
    if problems := [problem for each in found for problem in each.problems]:
        say("\n".join(dict.fromkeys(problems)))
        return status or OVER_LIMIT
    if status != OK:
        return status
    counted = "1 run is" if len(runs) == 1 else f"{len(runs):,} runs are"
    verdict = f"Wrote {baseline}" if options.update_baseline else f"{counted} within the limits."
    say(printable(f"{verdict} (simulated)" if runs.is_simulated else verdict))
    _remark(runs)
    return OK


def course(options: Namespace) -> int:
    from ..teaching.course import copy_course
    from ..teaching.website import build_site

    if options.site:
        site = build_site(options.folder, solutions=options.solutions, tell=say)
        say(f"The site is in {site}")
        say("Put that folder on a web server. To try it, run this there and open localhost:8000")
        say("  python -m http.server --bind 127.0.0.1")
    else:
        say(repr(copy_course(options.folder, solutions=options.solutions)))
    return OK


def _export(table: TypedTable, options: Namespace) -> None:
    text = as_json(table) if options.json else as_csv(table, is_shown=sys.stdout.isatty())
    sys.stdout.buffer.write(text)


def _remark(runs: Runs) -> None:
    """Notices go to standard error where the output has no place for their words."""
    sys.stdout.flush()
    for remark in verdicts.remarks(runs):
        complain(remark)


def _load(options: Namespace, *, but: Path | None = None) -> tuple[Runs, int]:
    """The runs that could be read. The others are named here, and make the status `TROUBLE`."""
    found = FoundFiles(options.paths)
    found.files = [each for each in found.files if not but or real_path(each) != real_path(but)]
    if not found.files and not found.errors:
        raise ValueError("the paths hold no log")
    runs = read_runs(found)
    status = TROUBLE if runs.errors else OK
    for failure in runs.errors.items():
        complain(describe_failure(*failure))
    if options.capacity is not None:
        for monitor in runs:
            monitor.capacity = options.capacity
    return runs, status
