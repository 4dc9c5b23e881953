"""The promises hold for fixtures mangled at random. THC2ATEN_TEST_SEEDS sets how many tries each gets."""

import os
import random
import re
from collections import Counter

import pytest
from trees import FIXTURES, apply_patch, migrate, plan, read, write

from thc2aten.core.changes import Revision, apply
from thc2aten.core.model import Edit
from thc2aten.engine.catalog import load_catalog
from thc2aten.syntax.cpp.preprocess import blank_comments_and_literals

SEEDS = range(int(os.environ.get("THC2ATEN_TEST_SEEDS", "2")))
RULES = [rule.id for rule in load_catalog().rules.values() if rule.fixable]
NATIVE = (".cu", ".cuh", ".cpp", ".c", ".h")


def fill_gaps(text, rng, fillers):
    """Puts something between tokens, outside directives, comments and literals."""
    mask = blank_comments_and_literals(text)
    mask = re.sub(r"(?m)^\s*#.*", lambda line: " " * len(line[0]), mask)
    gaps = [
        m.start()
        for m in re.finditer(r"[(),;{}\[\]]|(?<=[(,])\S|(?<=[a-z)])\.(?=[a-z])", mask)
        if rng.random() < 0.4
    ]
    return apply(text, (Edit(gap, gap, rng.choice(fillers)) for gap in gaps))


def respace(text, rng):
    return fill_gaps(text, rng, [" ", "\t", "\n", "\n    "])


def comment(text, rng):
    return fill_gaps(text, rng, ["/* ) AT_CHECK( \xe9 */", " // ' THCState\n", '/*"*/'])


def wrap_in_macro(text, rng):
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if re.fullmatch(r"  \w[^/\\]*\);", line) and "\\" not in lines[index - 1] and rng.random() < 0.5:
            lines[index] = f"#define STEP{index} \\\n{line[:-1]}\n  STEP{index};"
    return "\n".join(lines)


def truncate(text, rng):
    return text[: rng.randrange(len(text) + 1)]


def scramble(text, rng):
    for _ in range(4):
        start = rng.randrange(len(text) + 1)
        text = (
            text[:start]
            + rng.choice(["", *"(){}<>,;\"'#\\%", "/*", "\n#else\n", "\n#define "])
            + text[start + rng.randrange(3) :]
        )
    return text


def save(text, rng):
    """As some editor would."""
    text = text.replace("\n", rng.choice(["\n", "\r\n"]))
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "latin-1", "gbk"]), "replace")


def mangled(rule, mangle, rng):
    every_file = mangle in (truncate, scramble)
    files = {name: content.decode() for name, content in read(FIXTURES / rule / "before").items()}
    return {
        name: save(mangle(text, rng), rng)
        if name.endswith(NATIVE)
        else (mangle(text, rng) if every_file else text).encode()
        for name, text in files.items()
    }


@pytest.mark.parametrize("mangle", [respace, comment, wrap_in_macro, truncate, scramble])
@pytest.mark.parametrize("rule", RULES)
def test_promises_hold(rule, mangle, tmp_path):
    for seed in SEEDS:
        files = mangled(rule, mangle, random.Random(f"{rule}{seed}"))
        in_place, patched = (write(tmp_path / f"{name}{seed}", files) for name in "ab")
        result = migrate(in_place, unsafe_fixes=True)
        assert all(skip.reason.startswith("is generated") for skip in result.skipped), seed
        apply_patch(("git", "patch")[seed % 2], patched, plan(patched, unsafe_fixes=True).patch)
        assert read(patched) == read(in_place), seed
        assert plan(in_place, unsafe_fixes=True).patch == b"", seed
        for old, new, revision in result.changes:
            if old and old == new:
                assert (
                    apply(
                        files[old.relative_to(in_place).as_posix()].decode("latin-1"), revision.edits
                    ).encode("latin-1")
                    == new.read_bytes()
                )
                assert revision.text.startswith("\xef\xbb\xbf") == revision.original.startswith(
                    "\xef\xbb\xbf"
                ), seed
                if "\r\n" in revision.original:
                    assert not re.search(r"(?<!\r)\n|\r(?!\n)", revision.text), seed


@pytest.mark.parametrize("mangle", [respace, comment])
@pytest.mark.parametrize("rule", RULES)
def test_spacing_and_comments_do_not_change_which_rules_fire(rule, mangle, tmp_path):
    def fired(files, name):
        return Counter(
            (f.rule, f.fix) for f in plan(write(tmp_path / name, files), unsafe_fixes=True).findings
        )

    expected = fired(read(FIXTURES / rule / "before"), "plain")
    for seed in SEEDS:
        assert fired(mangled(rule, mangle, random.Random(f"{rule}{seed}")), str(seed)) == expected, seed


@pytest.mark.parametrize("seed", range(50))
def test_edits_of_edits_add_up(seed):
    rng = random.Random(seed)
    revision = Revision("".join(rng.choices("abc\n", k=40)))
    for _ in range(4):
        edges = sorted(rng.choices(range(len(revision.text) + 1), k=6))
        edits = [Edit(a, b, "X" * rng.randrange(4)) for a, b in zip(edges[::2], edges[1::2], strict=True)]
        expected = apply(revision.text, edits)
        revision = revision.edited(edits)
        assert revision.text == expected == apply(revision.original, revision.edits)
