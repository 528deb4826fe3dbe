"""Loading a file in a process whose memory is capped."""

import subprocess
import sys

import pytest

# The cap is on top of what the interpreter has once it has imported the package.
CAPPED_LOAD = """
import resource, sys, ctxwidget
pages = int(open("/proc/self/statm").read().split()[0])
cap = pages * resource.getpagesize() + 300 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    ctxwidget.load(sys.argv[1])
except ctxwidget.FormatError as error:
    print(error.line, error.cause)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")


def refusal(path):
    return subprocess.check_output([sys.executable, "-c", CAPPED_LOAD, path], text=True).strip()
