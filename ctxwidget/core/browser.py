"""What Python lacks when it runs in a browser, as on the course's site."""

import sys
from importlib.util import find_spec

IS_BROWSER = sys.platform == "emscripten"


def require_pandas() -> None:
    if IS_BROWSER and find_spec("pandas") is None:
        raise ImportError(
            "This gives a pandas table, and the Python in this browser has no pandas. Display the "
            "monitor to see its figures, or install ctxwidget on your computer to get the table."
        )
