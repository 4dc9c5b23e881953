"""Calls of removed functions, migrated by default, must give what old interpreters gave, or be reported.

tools/record_successors.py generates the calls and records the answers.
"""

import json
import math

import programs
import pytest
from trees import migrate

from thc2aten.fixers.python.removed import call_rows

RECORD = {}
for dotted, call, *answers in json.loads(programs.RECORD.read_text()):
    RECORD.setdefault(dotted, {})[call] = answers
# Their results are not values that can be recorded. test_removed_names.py has their cases.
UNRECORDED = {
    "Bio.PDB.Polypeptide.one_to_three",
    "Bio.PDB.Polypeptide.three_to_one",
    "imp.load_source",
    "importlib.find_loader",
    "numpy.distutils.misc_util.get_numpy_include_dirs",
    "pkg_resources.get_distribution",
    "pkgutil.find_loader",
}


@pytest.fixture(scope="module")
def today(torch_python, tmp_path_factory):
    """By name, the answer to each call that was not reported."""
    folder = tmp_path_factory.mktemp("calls")
    paths = {dotted: programs.write_module(folder, dotted, calls) for dotted, calls in RECORD.items()}
    findings = migrate(folder, from_torch="1.4").findings
    reported = {(f.path.name, f.line) for f in findings if not f.fixed}
    results = programs.ask(torch_python, folder, list(RECORD), "--strict")
    found = {}
    for dotted, calls in RECORD.items():
        numbered = enumerate(zip(calls, results[dotted], strict=True), programs.FIRST_CALL_LINE)
        found[dotted] = dict(pair for line, pair in numbered if (paths[dotted].name, line) not in reported)
    return found


def is_contiguous(array):
    shape = array["form"][1]
    return all(step in (0, math.prod(shape[axis + 1 :])) for axis, step in enumerate(array["strides"]))


def agrees(new, olds):
    """The values are every release's. Where their strides differ, contiguous ones serve them all."""
    if isinstance(new, list):
        is_alike = all(isinstance(old, list) and len(old) == len(new) for old in olds)
        return is_alike and all(map(agrees, new, zip(*olds, strict=True)))
    if not isinstance(new, dict) or "error" in new:
        return all(new == old for old in olds)
    for old in olds:
        if new["form"] != old["form"] or new["sums"] != pytest.approx(old["sums"], rel=1e-4, abs=3e-4):
            return False
    layouts = [old for old in olds if is_contiguous(old)] or olds
    return new["strides"] in [old["strides"] for old in layouts]


@pytest.mark.parametrize("dotted", RECORD)
def test_a_migrated_call_answers_as_the_old_one_did(dotted, today):
    wrong = [
        f"{call}\n  was {RECORD[dotted][call]}\n  is  {new}"
        for call, new in today[dotted].items()
        if not agrees(new, RECORD[dotted][call])
    ]
    assert today[dotted], "every call was reported"
    assert not wrong, "\n".join(wrong)


def test_every_safe_row_is_recorded():
    safe = {dotted for dotted, rows in call_rows.table().items() if not all(row.unsafe for row in rows)}
    assert safe - RECORD.keys() == UNRECORDED
