"""The command line: its arguments, its exit statuses, and printing text that came from a file."""

import argparse
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import NoReturn

from .. import __version__
from ..core.encoding import printable
from ..storage.files import user_path
from ..view.words import LOCALES

_COMMANDS = ("summary", "report", "suggest", "check", "course")
_NUMBER = r"(\d{1,3}(?:[,_]\d{3})+|\d+(?:\.\d+)?|\.\d+)"
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    if not arguments:
        parser.print_help()
        parser.exit()
    if arguments[0] not in (*_COMMANDS, "-h", "--help", "--version"):
        arguments = ["summary", *arguments]
    return parser.parse_args(arguments)


def _parser() -> _Parser:
    parser = _Parser(
        prog="ctxwidget",
        description="Measure the context and the bill of LLM agents from their logs.",
        epilog="With no command, the paths are summarised.",
    )
    parser.add_argument("--version", action="version", version=f"ctxwidget {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{name}: {purpose}.")

    _summary(command("summary", "print each run's context and bill"))
    _report(command("report", "write an interactive HTML report that opens offline"))
    _suggest(command("suggest", "print the changes that would have lowered the bill, by replay"))
    _check(command("check", "exit with 1 if a run is over a limit, or is not fully measured"))
    _course(command("course", "copy the lessons into a folder, or build them as a website"))
    return parser


def _input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a log, a folder of logs or a glob"
    )
    parser.add_argument("--capacity", type=_count, metavar="TOKENS", help="the size of the window")


def _locale(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--locale", choices=LOCALES, default="en", help="the language")


def _forms(parser: argparse.ArgumentParser, row: str) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help=f"print a JSON array, one object a {row}")
    form.add_argument("--csv", action="store_true", help=f"print CSV, one row a {row}")


def _suggest(parser: argparse.ArgumentParser) -> None:
    _input(parser)
    _locale(parser)
    _forms(parser, "change")


def _summary(parser: argparse.ArgumentParser) -> None:
    _input(parser)
    _locale(parser)
    _forms(parser, "run")
    parser.add_argument(
        "--requests", action="store_true", help="with --json or --csv, one row a request"
    )


def _report(parser: argparse.ArgumentParser) -> None:
    _input(parser)
    _locale(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=_path,
        default="ctxwidget-report.html",
        metavar="FILE",
        help="the file to write (default: %(default)s)",
    )
    parser.add_argument(
        "--group-by", metavar="PARAMETER", help="a parameter of the runs, folder or model"
    )


def _check(parser: argparse.ArgumentParser) -> None:
    _input(parser)
    limit = parser.add_argument_group("limits, which hold for each run").add_argument
    limit("--max-context", type=_count, metavar="TOKENS", help="at any request, such as 150k")
    limit("--max-fraction", type=_share, metavar="SHARE", help="of the window, such as 80%%")
    limit("--max-billed", type=_count, metavar="TOKENS", help="processed by all agents")
    limit("--max-cost", type=_dollars, metavar="USD", help="such as 2.50")
    limit("--min-cache-share", type=_share, metavar="SHARE", help="of all prompts")
    limit("--max-compactions", type=_count, metavar="N", help="completed ones")
    limit("--max-requests", type=_count, metavar="N", help="by all agents")
    limit("--subagents", action="store_true", help="limit subagents' context and compactions too")
    limit(
        "--allow",
        action="extend",
        type=_names,
        default=[],
        metavar="KIND",
        help="what does not fail a run: a kind of notice, such as no_usage, or simulated",
    )
    parser.add_argument(
        "--summary", metavar="FILE", help="append the figures and the verdict to it, as Markdown"
    )
    baseline = parser.add_argument_group("baseline").add_argument
    baseline("--baseline", type=_path, metavar="FILE", help="the stored figures to compare with")
    baseline("--tolerance", type=_share, metavar="SHARE", help="how much worse (default: 5%%)")
    baseline("--update-baseline", action="store_true", help="write the baseline instead")


def _course(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=_path, metavar="FOLDER", help="where to put them")
    parser.add_argument("--solutions", action="store_true", help="include the worked answers")
    parser.add_argument(
        "--site", action="store_true", help="build a static site that runs them in a browser"
    )


def _count(text: str) -> int:
    match = re.fullmatch(f"{_NUMBER}([kmb]?)", text.lower())
    count = match and _decimal(match[1]) * _MULTIPLES[match[2]]
    if count is None or count != int(count):
        raise argparse.ArgumentTypeError(f"{text!r} is not a count, such as 150000 or 150k")
    return int(count)


def _share(text: str) -> float:
    match = re.fullmatch(f"{_NUMBER}(%?)", text)
    if match is None or (not match[2] and _decimal(match[1]) > 1):
        raise argparse.ArgumentTypeError(f"{text!r} is not a share, such as 0.8 or 80%")
    return float(_decimal(match[1]) / (100 if match[2] else 1))


def _dollars(text: str) -> float:
    match = re.fullmatch(rf"\$?{_NUMBER}", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount, such as 2.50")
    return float(_decimal(match[1]))


def _decimal(digits: str) -> Decimal:
    return Decimal(digits.replace(",", ""))


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _path(text: str) -> Path:
    return user_path(text)


OK, OVER_LIMIT, TROUBLE, INTERRUPTED, BROKEN_PIPE = 0, 1, 2, 130, 141


def say(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))))


def complain(message: str) -> None:
    print(f"ctxwidget: {printable(message)}", file=sys.stderr)
