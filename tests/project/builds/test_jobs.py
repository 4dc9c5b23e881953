"""Build files are followed to their commands: each file and goal once, and never past the limits."""

import pytest
from trees import LEGACY, migrate, plan, read, write

from thc2aten.project import Project
from thc2aten.project.builds import following
from thc2aten.project.builds.jobs import jobs
from thc2aten.project.builds.programs import may_build
from thc2aten.project.files.discovery import Finder
from thc2aten.syntax.build.limits import MAX_ALTERNATIVES, MAX_GOALS, MAX_NESTING
from thc2aten.syntax.build.model import UNKNOWN

SETUP = """\
from torch.utils.cpp_extension import CUDAExtension
setup(ext_modules=[CUDAExtension('op', ['op.cpp'], libraries=['k'])])
"""
SOURCES = {"setup.py": SETUP, "k.cu": "", "op.cpp": LEGACY}
RULE = "libk.so: k.cu\n\tnvcc -arch=sm_35 $(F) -shared k.cu -o $@\n"


def project_of(folder, files):
    return Project(Finder(write(folder, files)))


def job_of(folder, files):
    """The first job of the first file."""
    start = folder / next(iter(files))
    return next(job for job in jobs(project_of(folder, files)) if job.path == start)


def compilations(folder, files):
    return [" ".join(command.texts) for command in job_of(folder, files).compilers]


def migrated(folder, files, *paths):
    """The findings, and the names of the files that are edited."""
    before = read(write(folder, {**SOURCES, **files}))
    findings = migrate(folder, *paths).findings
    return findings, {name for name, content in read(folder).items() if content != before.get(name)}


def lines(count, line):
    return "".join(map(line, range(count)))


def two_parents(adding):
    return {
        "CMakeLists.txt": "add_subdirectory(a)\nadd_subdirectory(b)\n",
        "a/CMakeLists.txt": f"set(S a.cu)\n{adding}",
        "b/CMakeLists.txt": f"set(S b.cu)\n{adding}",
        "core/CMakeLists.txt": "add_library(core ${S})\n",
    }


TEMPLATE = "$(N).o: $(N).c\n\tcc $< $(N)\n"
FOLLOWED = {
    "lazy and eager variables": (
        {"Makefile": "A = 1\nL = $(A)\nE := $(A)\nA = 2\nall:\n\tcc $(L) $(E)\n"},
        ["2 1"],
    ),
    "every branch": ({"Makefile": "ifdef X\nA = 1\nelse\nA = 2\nendif\nall:\n\tcc $(A)\n"}, ["1 2"]),
    "prerequisites first": (
        {"Makefile": "p: a.o b.o\n\tcc $^\n%.o: %.c\n\tcc -c $<\n"},
        ["-c a.c", "-c b.c", "a.o b.o"],
    ),
    "a pattern rule again, for a tool": (
        {"Makefile": "p: a.o\n%.o: %.c\n\tcc $<\na.c: tool\ntool: tool.o\n"},
        ["tool.c", "a.c"],
    ),
    "an include again, with another value": (
        {
            "Makefile": "N := a\ninclude t.mk\nN := b\ninclude t.mk\nall:\n\tcc $(ALL)\n",
            "t.mk": "ALL := $(ALL) $(N)\n",
        },
        [f"{UNKNOWN}{{ALL}} a b"],
    ),
    "a sub-make with each setting": (
        {"Makefile": "all:\n\t$(MAKE) k A=1\n\t$(MAKE) k A=2\nk:\n\tcc $(A)\n"},
        ["1", "2"],
    ),
    "a goal that is called twice": ({"Makefile": "all:\n\tmake k\n\tmake k\nk:\n\tcc k\n"}, ["k"]),
    "a Makefile that calls itself": ({"Makefile": "all:\n\tcc k\n\tmake A=x$(A)\n"}, ["k"]),
    "a sourced script": ({"make.sh": 'A=1\n. ./env\nA="$A 3"\ncc $A\n', "env": 'A="$A 2"\n'}, ["1 2 3"]),
    "a script that only calls another": ({"go.sh": "sh ops/k.sh\n", "ops/k.sh": "$CC k.c\n"}, ["k.c"]),
    "the scope of a subdirectory": (
        {
            "CMakeLists.txt": "set(A 1)\nadd_subdirectory(d)\nadd_library(t ${A})\n",
            "d/CMakeLists.txt": "list(APPEND A 2)\nadd_library(d ${A})\nadd_definitions(-g)\n",
        },
        ["-g 1 2 --output-name=d", "1 --output-name=t"],
    ),
    "a script that is sourced with other values": (
        {"make.sh": "S=a\n. ./k\nS=b\n. ./k\n", "k": "cc $S\n"},
        ["a", "b"],
    ),
    "or with the same": ({"make.sh": "S=a\n. ./k\n. ./k\n", "k": "cc $S\n. ./k\n"}, ["a"]),
    "a rule's head has the values of where it is read": (
        {"Makefile": "all: a.o b.o\nN := a\ninclude r.mk\nN := b\ninclude r.mk\n", "r.mk": TEMPLATE},
        ["a.c b", "b.c b"],
    ),
    "a rule that is read twice alike": (
        {"Makefile": "N := a\ninclude r.mk\nN := a\ninclude r.mk\n", "r.mk": TEMPLATE},
        ["a.c a"],
    ),
    "a quoted setting of several words": (
        {"Makefile": 'X = 3\nall:\n\t$(MAKE) k A="-1 -DN=2 -$(X)" B=4\nk:\n\tcc $(A)\n'},
        ["-1 -DN=2 -3"],
    ),
    "a subdirectory of two parents": (
        two_parents("add_subdirectory(../core core)\n"),
        ["a.cu --output-name=core", "b.cu --output-name=core"],
    ),
    "which a guard keeps from the second": (
        two_parents("if(NOT TARGET core)\nadd_subdirectory(../core core)\nendif()\n"),
        ["a.cu --output-name=core"],
    ),
    "unless the first may not be added": (
        two_parents("if(NOT TARGET core)\nadd_subdirectory(../core core)\nendif()\n")
        | {"CMakeLists.txt": "if(A)\nadd_subdirectory(a)\nendif()\nadd_subdirectory(b)\n"},
        ["a.cu --output-name=core", "b.cu --output-name=core"],
    ),
    "a template that is included twice": (
        {
            "CMakeLists.txt": "set(N a)\ninclude(t.cmake)\nset(N b)\ninclude(t.cmake)\n",
            "t.cmake": "add_library(${N} k.cu)\n",
        },
        ["k.cu --output-name=a", "k.cu --output-name=b"],
    ),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_a_build_comes_to_its_compilations(name, tmp_path):
    files, expected = FOLLOWED[name]
    assert compilations(tmp_path, files) == expected


def test_a_script_keeps_track_of_its_folder(tmp_path):
    job = job_of(tmp_path, {"make.sh": "cd a\n(cd b; cc 1)\ncc 2\npushd c\npopd\ncc 3\ncd -\ncc 4\n"})
    folders = [command.folder.relative_to(tmp_path).as_posix() for command in job.compilers]
    assert folders == ["a/b", "a", "a", "."]


def test_each_goal_that_no_earlier_one_makes_is_a_job(tmp_path):
    text = "p: a.o\n\tcc a.o\n%.o: %.c\n\tcc -c $<\na.o: a.h\nclean:\n\trm p\n"
    assert [job.goal for job in jobs(project_of(tmp_path, {"Makefile": text}))] == ["", "clean"]


@pytest.mark.parametrize(("setting", "goals"), [("S=b", ["", "obj"]), ("", [""])])
def test_a_goal_that_was_made_with_other_variables_is_a_job(setting, goals, tmp_path):
    text = f"S ?= a\next:\n\t$(MAKE) obj {setting}\nobj:\n\tcc $(S)\n"
    assert [job.goal for job in jobs(project_of(tmp_path, {"Makefile": text}))] == goals


def test_a_late_goal_is_followed(tmp_path):
    text = lines(150, lambda i: f"t{i}:\n\techo\n") + RULE
    assert jobs(project_of(tmp_path, {**SOURCES, "Makefile": text}))[-1].is_torch


def test_alternatives_past_the_limit_are_unknown(tmp_path):
    values = lines(2 * MAX_ALTERNATIVES, lambda i: f" {i}")
    [command] = job_of(tmp_path, {"make.sh": f'A="{values}"\ncc -D$A\n'}).compilers
    assert command.texts[MAX_ALTERNATIVES:] == [f"{UNKNOWN}{{}}"]


def each_needs_the_earlier(name, line, before="", after=""):
    return {name.format(i): before.format(i) + lines(i, line.format) + after for i in range(40)}


# Each would take for ever if every path through it were followed.
TANGLED = {
    "guarded includes": {
        "Makefile": f"include 39.mk\n{RULE}",
        **each_needs_the_earlier("{}.mk", "include {}.mk\n", "ifndef M{0}\nM{0} := 1\nF += -g\n", "endif\n"),
    },
    "sub-makes": {
        "Makefile": "all: t39 libk.so\n"
        + lines(40, lambda i: f"t{i}:\n" + lines(i, "\t$(MAKE) t{}\n".format))
        + RULE
    },
    "pattern rules": {"Makefile": f"all: d/x libk.so\n{RULE}" + lines(20, "d/%: d/%.z{}\n\tunpack\n".format)},
    "a word that doubles": {"Makefile": "F := a\n" + "F := $(F)$(F)\n" * 200 + RULE},
    "functions that double": {
        "Makefile": lines(30, lambda i: f"A{i} = $(strip $(A{i + 1})) $(strip $(A{i + 1}))\n")
        + f"F = $(A0)\n{RULE}"
    },
    "a long chain of goals": {
        "Makefile": lines(3000, lambda i: f"t{i}: t{i + 1}\n\techo\n") + f"t3000: libk.so\n{RULE}"
    },
    "many additions": {"make.sh": "F=\n" + lines(3000, 'F="$F -D{}"\n'.format) + "cc $F\n"},
    "scripts": {"make.sh": "sh s/39\ncc k\n", **each_needs_the_earlier("s/{}", "sh s/{}\n")},
    "sourced scripts": {
        "make.sh": ". s/39\ncc k\n",
        **each_needs_the_earlier("s/{}", ". s/{}\n", '[ -n "$M{0}" ] && return\nM{0}=1\n'),
    },
    "guarded subdirectories with settings": {
        "CMakeLists.txt": "add_subdirectory(39)\nadd_library(k k.cu)\n",
        **each_needs_the_earlier(
            "{}/CMakeLists.txt",
            "if(NOT TARGET t{0})\nadd_subdirectory(../{0} b{0})\nendif()\n",
            "set(N {})\n",
        ),
    },
    "CMake's includes": {
        "CMakeLists.txt": "include(39.cmake)\nadd_library(k k.cu)\n",
        **each_needs_the_earlier("{}.cmake", "include({}.cmake)\n", "include_guard()\nset(M{} 1)\n"),
    },
    "subdirectories": {
        "CMakeLists.txt": "add_subdirectory(39)\nadd_library(k k.cu)\n",
        **each_needs_the_earlier("{}/CMakeLists.txt", "add_subdirectory(../{0} b{0})\n"),
    },
}


@pytest.mark.parametrize("name", TANGLED)
def test_a_tangled_build_is_followed_whole(name, tmp_path):
    job = job_of(tmp_path, TANGLED[name])
    assert not job.unread and len(job.compilers) == 1


DOUBLING = "F := a\n" + "F := $(F)a $(F)b $(F)c\n" * 4000
PAST_A_LIMIT = {
    "words": ({"Makefile": DOUBLING + RULE}, "words"),
    "goals": ({"Makefile": RULE + lines(MAX_GOALS + 1, "t{}:\n\techo\n".format)}, "separate goals"),
    "variables": (
        {"Makefile": lines(2 * MAX_NESTING, lambda i: f"A{i} = $(A{i + 1})\n") + f"F = $(A0)\n{RULE}"},
        "nests deeper",
    ),
    "includes": (
        {
            "Makefile": f"include 0.mk\n{RULE}",
            **{f"{i}.mk": f"include {i + 1}.mk\n" for i in range(2 * MAX_NESTING)},
        },
        "nests deeper",
    ),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_build_past_a_limit_is_named_and_the_rest_is_migrated(name, tmp_path):
    files, reason = PAST_A_LIMIT[name]
    findings, edited = migrated(tmp_path, {**files, "lib/Makefile": RULE})
    [refusal] = [finding for finding in findings if finding.rule == "build-unread"]
    assert (refusal.path, refusal.severity) == (tmp_path / "Makefile", "error") and reason in refusal.message
    assert edited == {"op.cpp", "lib/Makefile"}


def test_a_file_that_a_refused_build_may_read_is_not_edited(tmp_path):
    files = {
        "Makefile": "include flags.mk\n" + RULE.replace("-arch=sm_35 ", ""),
        "flags.mk": "F = -arch=sm_35\n",
        "big/Makefile": f"{DOUBLING}include ../flags.mk\n",
    }
    findings, edited = migrated(tmp_path, files)
    assert edited == {"op.cpp"}
    assert any("past a limit" in finding.message for finding in findings)


def test_a_project_has_a_limit_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "MAX_WORDS_IN_PROJECT", 10_000)
    long = "all:\n\tcc" + " x" * 20_000
    found = jobs(project_of(tmp_path, {"a/Makefile": long, "b/Makefile": long, "c/Makefile": RULE}))
    assert [bool(job.unread) for job in found] == [False, True, False]


def test_a_build_is_followed_again_only_if_a_file_that_it_reads_has_changed(tmp_path):
    project = project_of(tmp_path, {**SOURCES, "Makefile": f"-include flags\n{RULE}"})

    def after(name, text):
        [job] = jobs(project.changed({tmp_path / name: project.as_text(tmp_path / name, text)}))
        return job

    [before] = jobs(project)
    unlinked = after("setup.py", "")
    assert unlinked.commands is before.commands and before.is_torch and not unlinked.is_torch
    assert "-g" in after("flags", "F = -g\n").compilers[0].texts


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("#!/bin/bash\npython train.py --accuracy 1\n", False),
        ("python ops.py install\n", True),
        ("python $NAME.py install\n", True),
        ("gcc -c k.c\n", True),
        ("${CC} -c k.c\n", True),
        ("bash ops/go\n", True),
        (". ./ops\n", True),
    ],
)
def test_the_gate_lets_through_what_may_build(script, expected, tmp_path):
    project = project_of(tmp_path, {"ops.py": SETUP, "train.py": "", "run.sh": script})
    assert may_build(project, [tmp_path / "run.sh"]) == bool(jobs(project)) == expected


def test_a_sourced_script_is_mended_when_it_is_named_alone(tmp_path):
    files = {"flags.sh": "F=-arch=sm_35\n", "make.sh": ". ./flags.sh\nnvcc $F -shared k.cu -o libk.so\n"}
    _, edited = migrated(tmp_path, files, "flags.sh")
    assert edited == {"flags.sh"}


@pytest.mark.parametrize("comment", ["lua", "cubin", "libtorch-shared-with-deps-1", "eval -std=c++20"])
def test_a_comment_changes_no_edit(comment, tmp_path):
    text = "op.o: op.cpp\n\tnvcc -Iinc -gencode arch=compute_35,code=sm_35 -c op.cpp\n"

    def edited(makefile):
        result = plan(write(tmp_path, {**SOURCES, "Makefile": makefile}), "Makefile")
        return [line for line in result.patch.splitlines() if line.startswith(b"+")]

    assert edited(f"{text}# {comment}\n") == edited(text) != []
