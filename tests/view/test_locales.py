import json
import re
from pathlib import Path
from typing import get_args

import pytest

from ctxwidget import view
from ctxwidget.analysis.misses import Cause
from ctxwidget.analysis.parts import KINDS
from ctxwidget.core.capacity import CapacitySource
from ctxwidget.core.context import State
from ctxwidget.core.records import Outcome, Source
from ctxwidget.recording.lineage.drops import Trigger
from ctxwidget.view.series import DropCause
from ctxwidget.view.words import Words

VIEW = Path(view.__file__).parent
SCRIPTS = Path(__file__).parents[2] / "js/src/monitor"
ENGLISH = Words("en").labels


def slots_by_key(file):
    labels = json.loads(file.read_bytes())
    return {key: set(re.findall(r"\{(\w+)\}", label)) for key, label in labels.items()}


@pytest.mark.parametrize(
    "english", sorted(VIEW.glob("locales/*en.json")), ids=lambda file: file.name
)
def test_both_locales_have_the_same_keys_and_slots(english):
    chinese = english.with_name(english.name.removesuffix("en.json") + "zh-CN.json")
    assert slots_by_key(chinese) == slots_by_key(english)


@pytest.mark.parametrize(
    ("family", "codes"),
    [
        ("state", get_args(State) + get_args(Outcome)),
        ("about", get_args(State)),
        ("ended", get_args(Outcome)),
        ("source", get_args(Source)),
        ("capacity", get_args(CapacitySource)),
        ("part", KINDS),
        ("culprit", KINDS[:-1]),
        ("miss", get_args(Cause)),
        ("remedy", get_args(Cause)),
        ("drop", get_args(DropCause)),
        ("about_drop", get_args(DropCause)),
        ("trigger", get_args(Trigger)),
    ],
)
def test_every_code_has_words(family, codes):
    assert codes
    assert [code for code in codes if f"{family}.{code}" not in ENGLISH] == []


def test_every_key_in_the_source_has_a_label():
    families = "|".join({key.partition(".")[0] for key in ENGLISH})
    sources = [*SCRIPTS.glob("*.tsx"), *VIEW.glob("*.py")]
    pattern = re.compile(rf'"((?:{families})\.[a-z_]+)"')
    used = {key for file in sources for key in pattern.findall(file.read_text(encoding="utf-8"))}
    assert len(used) > 100
    assert used - {*ENGLISH} == set()
