"""A view's script and labels, which a kernel sends once and a notebook stores once.

Each widget carries only `js/src/entries/loader.tsx` and a reference to its library. A library is
in no output, so clearing one does not lose it, and a reloaded page gets it as it gets any widget.
"""

import ipywidgets
import traitlets

from .markup import bundle
from .words import Words


class Library(ipywidgets.Widget):  # type: ignore[misc]
    contents = traitlets.Dict().tag(sync=True)


_libraries: dict[tuple[str, str], Library] = {}


def library_of(entry: str, words: Words) -> Library:
    key = entry, words.locale
    if key not in _libraries or _libraries[key].comm is None:
        _libraries[key] = Library(contents={"code": bundle(entry), "labels": dict(words.labels)})
    return _libraries[key]
