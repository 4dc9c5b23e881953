"""Removing words and statements, in every position. Each word that holds `dead` goes."""

import subprocess
from pathlib import Path

import pytest

from thc2aten.syntax.build import edits, reading


def applied(text, found):
    position, result = 0, ""
    for edit in sorted(found):
        assert edit.start >= position, "the edits overlap"
        result += text[position : edit.start] + edit.text
        position = edit.end
    return result + text[position:]


def without_words(language, text):
    file = reading.read(Path("file"), text, language)
    words = {word: "" for statement in file.statements for word in statement.words if "dead" in word.text}
    return applied(text, edits.rewrite([file], words))


def without_statements(language, text):
    file = reading.read(Path("file"), text, language)
    doomed = [s for s in file.statements if (s.variable or s.words[0].text) == "dead"]
    return applied(text, edits.rewrite([file], {}, doomed))


def check(remove, language, before, after):
    assert remove(language, before) == after
    assert remove(language, before.replace("\n", "\r\n")) == after.replace("\n", "\r\n")
    if language == "shell":
        assert subprocess.run(["bash", "-n"], input=after, text=True).returncode == 0


@pytest.mark.parametrize(
    ("language", "before", "after"),
    [
        ("make", "F = -a -dead # why\n", "F = -a # why\n"),
        ("make", "F = -dead \\\n  -a\n", "F = -a\n"),
        ("shell", "F=-a\nF+=' -dead '\nF+='-b'\n", "F=-a\nF+=' '\nF+='-b'\n"),
        ("shell", "F=-a\nF+=' -dead '\nF+=' -b'\n", "F=-a\nF+=' -b'\n"),
        (
            "cmake",
            'string(APPEND F " -dead ")\nstring(APPEND F "-b")\n',
            'string(APPEND F " ")\nstring(APPEND F "-b")\n',
        ),
        ("cmake", 'string(APPEND F " -dead ")\nstring(APPEND F " -b")\n', 'string(APPEND F " -b")\n'),
        ("make", "F = -a \\\n  -dead \\\n  -b\n", "F = -a \\\n  -b\n"),
        ("make", "F = -a \\\n  -dead\nG = 1\n", "F = -a\nG = 1\n"),
        ("make", "F = \\\n  -dead \\\n  -dead\nG = 1\n", "F =\nG = 1\n"),
        ("make", "F += -dead\nG = 1", "G = 1"),
        ("make", "F ?= -dead\nF ?= -a\n", "F ?=\nF ?= -a\n"),
        ("make", "a: F = -dead\n", "a: F =\n"),
        ("make", "export F += -dead\n", "export F +=\n"),
        ("make", "ifdef A # why\nF += -dead\nendif # A\nG = 1\n", "G = 1\n"),
        ("make", "ifdef A\nF += -dead\n$(error no)\nendif\n", "ifdef A\n$(error no)\nendif\n"),
        ("make", 'a:\n\tcc "b" \\\n\t  -dead\n\tls\n', 'a:\n\tcc "b"\n\tls\n'),
        ("shell", 'cc "-dead" "-dead" -a', "cc -a"),
        ("shell", 'cc "-a -dead" -dead "-dead -b"', 'cc "-a" "-b"'),
        ("shell", 'F="-dead"; G=-dead cc', 'F=""; G= cc'),
        ("shell", 'F=("-dead" -dead)', "F=()"),
        ("shell", 'F=(-dead "-a")', 'F=("-a")'),
        ("shell", "F=(\n  -a\n  -dead # old\n  -b\n)", "F=(\n  -a\n  -b\n)"),
        ("shell", "cc -a \\\n  -dead\nls", "cc -a\nls"),
        ("shell", 'export F="$F -dead"\n', 'export F="$F"\n'),
        ("shell", 'set -e\n[ -f a ] && F="$F -dead"\n', "set -e\n[ -f a ] && true\n"),
        ("shell", 'if [ a ]; then\n  F="$F -dead"\n  unset G\nfi', "if [ a ]; then\n  unset G\nfi"),
        ("shell", 'if [ "$(touch a)" ]; then F+=" -dead"; fi', 'if [ "$(touch a)" ]; then true; fi'),
        ("cmake", 'set(F "a;dead;b" "dead")', 'set(F "a;b")'),
        ("cmake", "set(F\n  a # new\n  dead # old\n  b)", "set(F\n  a # new\n  b)"),
        ("cmake", "add_definitions(-dead)\nlist(APPEND F dead)\nset(G)", "set(G)"),
        ("cmake", "set(F ${F} dead PARENT_SCOPE)", "set(F ${F} PARENT_SCOPE)"),
        ("cmake", "set_target_properties(k PROPERTIES A dead)", 'set_target_properties(k PROPERTIES A "")'),
        (
            "cmake",
            'set_target_properties(k PROPERTIES A "dead" B "b dead")',
            'set_target_properties(k PROPERTIES A "" B "b")',
        ),
    ],
)
def test_words(language, before, after):
    check(without_words, language, before, after)


@pytest.mark.parametrize(
    ("language", "before", "after"),
    [
        ("shell", "cd a && dead=1 make", "cd a && make"),
        ("shell", "yes | dead=1 \\\n  make", "yes | make"),
        ("shell", "ls && export A=1 dead=1\n", "ls && export A=1\n"),
        ("shell", "export dead=1 A\n", "export A\n"),
        ("shell", "cd a && dead && ls", "cd a && ls"),
        ("shell", "cd a && \\\n  dead\nls", "cd a\nls"),
        ("shell", "dead &&\n  ls", "ls"),
        ("shell", "dead;\nls", "ls"),
        ("shell", "cd a && dead\ndead && ls", "cd a\nls"),
        ("shell", "dead &\nwait", "true &\nwait"),
        ("shell", "dead || exit 1", "true || exit 1"),
        ("shell", "ls || dead", "ls || true"),
        ("shell", "[ -f a ] && dead\nls", "[ -f a ] && true\nls"),
        ("shell", "if dead; then ls; fi", "if true; then ls; fi"),
        ("shell", "if ! dead; then ls; fi", "if ! true; then ls; fi"),
        ("shell", "if ls; then\n  dead\n  # more\n  dead\nfi", "if ls; then\n  # more\n  true\nfi"),
        ("shell", "f() { dead; }\ncase a in a) dead;; esac", "f() { true; }\ncase a in a) true;; esac"),
        ("shell", "for a in b; do dead; done > log", "true > log"),
        ("make", "a:\n\t@dead\n\tls\n", "a:\n\tls\n"),
        ("make", "a:\n\t@dead; ls\n", "a:\n\t@ls\n"),
        ("make", "a:\n\tdead\n\tdead; ls\n", "a:\n\tls\n"),
        ("make", "a:\n\tcd b && dead\n\tdead && ls\n", "a:\n\tcd b\n\tls\n"),
        ("make", "a:\n\tcd b; \\\n\tdead; \\\n\tls\n", "a:\n\tcd b; \\\n\tls\n"),
        ("make", "a:\n\tcd b && dead=1 make\n", "a:\n\tcd b && make\n"),
        # A variable goes with its last reader, unless it may have another effect.
        ("shell", "A=1\ndead $A\nls", "ls"),
        ("shell", "A=1\ndead $A\nls $((A + 1))", "A=1\nls $((A + 1))"),
        ("shell", "A=$(mktemp -d a)\ndead $A\nls", "A=$(mktemp -d a)\nls"),
        ("shell", "set -a\nA=1\ndead $A\nls", "set -a\nA=1\nls"),
        ("shell", "export B=1 A=1\ndead $A\nls", "export B=1 A=1\nls"),
        ("make", "A_1 = b\na:\n\tdead $(A_1)\n\tls $(A_$(N))\n", "A_1 = b\na:\n\tls $(A_$(N))\n"),
    ],
)
def test_statements(language, before, after):
    check(without_statements, language, before, after)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("shell", "f()\n{\n  cc\n}\n"),
        ("shell", "ls &&\n  cc\n"),
        ("make", "ifdef A\na:\n\tls\n\tcc\nendif\n"),
        ("cmake", "if(A)\nelse()\n  cc()\nendif()\n"),
    ],
)
def test_a_new_line_goes_above_the_whole_construct(language, text):
    last = reading.read(Path("file"), text, language).statements[-1]
    assert applied(text, [edits.insert_above(last, "new")]) == "new\n" + text
