"""The `ctxwidget` command.

`command_line.py` parses the arguments, and `commands.py` has a function for each command. These
only load runs and print what `runs/` and `testing/` say of them, so the command and the library
agree. Every error ends here, as one line and an exit status that tells a broken limit from trouble.

Names come from files, and may hold anything. They are escaped before they reach a terminal, and
`export.py` keeps them from becoming formulas in a spreadsheet.
"""

import io
import os
import sys
from collections.abc import Sequence

from .command_line import BROKEN_PIPE, INTERRUPTED, TROUBLE, complain, parse

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may hold what the terminal's encoding cannot.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        # `--help` should not wait for this.
        from . import commands

        status: int = getattr(commands, options.command)(options)
        sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python would complain again as it flushed at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return TROUBLE
    except Exception as error:
        complain(str(error) if isinstance(error, ValueError) else repr(error))
        return TROUBLE
    return status
