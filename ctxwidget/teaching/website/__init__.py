"""The course as a static JupyterLite site, in which Python runs in the student's browser.

Pyodide's own packages live on a CDN, and the site may load nothing from another host. So
`downloads.py` takes the bare runtime from npm and WebAssembly wheels from pip, at the versions in
`wheels.txt`. `runtime.py` adds this copy of ctxwidget, and writes a lock file that lists them all.
The kernel loads them as it starts, so a lesson needs no cell that installs anything. `building.py`
has JupyterLite build the pages in a scratch folder, and hands over only a site that is whole.
"""

from .building import build_site

__all__ = ["build_site"]
