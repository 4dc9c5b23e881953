"""Flags in the variables that a command line gives to Make or CMake."""

import pytest
from trees import migrate, plan, write

SM_30, SM_75 = (f"-gencode arch=compute_{number},code=sm_{number}" for number in (30, 75))
MENDED = "-gencode arch=compute_75,code=[sm_75,compute_75]"
RULE = "all:\n\tnvcc -c k.cu $(F) -I$(TORCH)/include\n"
EACH = "F = $(foreach s,$(SMS),-arch=sm_$(s))\n"
SOURCES = {
    "k.cu": "#include <torch/extension.h>\n",
    "other/t.cc": "int main() {}\n",
    "other/Makefile": "t:\n\tg++ $(F) t.cc\n",
}


def migrated(folder, script, makefile=RULE):
    write(folder, {**SOURCES, "build.sh": script, "Makefile": makefile})
    migrate(folder)
    assert not plan(folder).changes
    return (folder / "build.sh").read_text()


@pytest.mark.parametrize(
    "script",
    [
        'make F="@"\n',
        'make "F=@" all\n',
        'A="@"\nmake F="$A"\n',
        'A="@"\nmake F="-O2 $A" all\n',
        'A="@"\nmake F="$A -O2" G=1\n',
    ],
)
def test_the_whole_list_in_a_value_is_mended(tmp_path, script):
    assert migrated(tmp_path, script.replace("@", f"{SM_30} {SM_75}")) == script.replace("@", MENDED)


def test_a_word_after_the_closing_quote_is_no_part_of_the_value(tmp_path):
    script = 'B=-arch=sm_30\nmake F="-O2 $A" $B\n'
    assert migrated(tmp_path, script) == script


def test_a_word_in_a_value_is_no_goal(tmp_path):
    assert migrated(tmp_path, 'make F="-O2 -arch sm_30"\n') == 'make F="-O2 -arch sm_75"\n'


@pytest.mark.parametrize(("use", "after"), [("", "75"), ("\ttouch k_$(SMS).o\n", "30 35 52")])
def test_a_list_of_numbers_is_mended_unless_it_has_other_uses(tmp_path, use, after):
    assert migrated(tmp_path, 'make SMS="30 35 52"\n', EACH + RULE + use) == f'make SMS="{after}"\n'


@pytest.mark.parametrize(("step", "stays"), [("\t$(MAKE) -C other\n", True), ("", False)])
def test_a_standard_that_a_sub_make_inherits_stays(tmp_path, step, stays):
    assert ("c++11" in migrated(tmp_path, 'make F="-O2 -std=c++11"\n', RULE + step)) == stays


def test_a_standard_that_is_handed_to_another_build_stays(tmp_path):
    migrated(tmp_path, "", f'F = -std=c++11 -O2\n{RULE}\t$(MAKE) -C other F="$(F)"\n')
    assert "F = -std=c++11 -O2\n" in (tmp_path / "Makefile").read_text()
