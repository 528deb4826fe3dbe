"""Record `fixtures/recorded/inspect/` from the real Inspect, against the offline server.

make .venv/inspect-ready && .venv/bin/python scripts/record_inspect.py
"""

import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from inspect_cli import run_evals  # noqa: E402

# None of these has an error, whose traceback would name this machine's paths.
FILES = {"judged": "judged.eval", "summary": "summary.eval", "json": "graded.json"}

if __name__ == "__main__":
    (folder := ROOT / "fixtures" / "recorded" / "inspect").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        accounts, _ = run_evals(Path(scratch), *FILES)
        for name, file in FILES.items():
            (log,) = Path(scratch, name).iterdir()
            shutil.copy(log, folder / file)
            for sample in accounts[name]:
                totals = [call["total_tokens"] for call in sample["calls"]]
                print(file, sample["task"], sample["epoch"], sample["score"], totals)
