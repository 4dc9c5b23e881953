"""Valid, ordinary build files are read and mended, however they are written."""

import pytest
from trees import migrate, plan, write

SETUP = """\
from torch.utils.cpp_extension import CUDAExtension
setup(ext_modules=[CUDAExtension('op', ['op.cpp'], libraries=['k'])])
"""
SOURCES = {"setup.py": SETUP, "k.cu": "", "op.cpp": "#include <ATen/ATen.h>\n"}
DEAD = " -gencode arch=compute_35,code=sm_35"
FLAGS = f"-gencode arch=compute_90a,code=sm_90a{DEAD}"
RULE = f"libk.so: k.cu\n\tnvcc {FLAGS} -shared k.cu -o $@\n"
USE = "libk.so: k.cu\n\tnvcc $(F) -shared k.cu -o $@\n"
SCRIPT = f"nvcc {FLAGS} -shared k.cu -o libk.so\npython setup.py install"
LISTS = f"set(CUDA_NVCC_FLAGS {FLAGS})\ncuda_add_library(k k.cu)\n"
CHOICE = "ifeq ($(DEBUG),1)\nG = -g\nelse ifdef FAST\nG = -O3\nelse\nG = -O2\nendif\n"

MAKEFILES = {
    "conditional": CHOICE + RULE,
    "comments after directives": CHOICE.replace("\n", " # why\n") + RULE,
    "blanks after directives": CHOICE.replace("\n", " \t\n") + RULE,
    "indented directives": "ifdef A\n\tifneq '$(B)' ''\n\t\tG = 1\n\tendif\n  endif#A\n" + RULE,
    "directives in a recipe": RULE + "ifdef A # why\n\techo a\nelse\n\techo b\nendif\n",
    "define": "define NOTE\nbuilt: $(\nendef \n" + RULE,
    "nested define": "export define A :=\ndefine B\nendef\nendef # A\n" + RULE,
    "export for a target": RULE + "test: export CUDA_VISIBLE_DEVICES=0\n",
    "override": f"override export F := {FLAGS}\nunexport G\nexport\nundefine H\n" + USE,
    "no blank at the operator": f"F:=-g\nF+={FLAGS}\nG::=1\nH!=date\n" + USE,
    "keywords as names": "include = a\nexport = b\ndefine_x = c\nelsewhere = d\n" + RULE,
    "one shell": f".ONESHELL:\n{RULE}clean:\n\tif [ -d build ]; then\n\t  rm -r build\n\tfi\n",
    "odd names": RULE + "install c++ a@b: ~/lib x\\ y [ab].h | out/\nall:: a\n",
    "includes": "-include $(D:.o=.d) # deps\nsinclude a.mk\nvpath %.cu src\n" + RULE,
    "function calls": "$(info a: b=c)\n$(foreach d,a b,$(eval $(d): ; @echo))\n" + RULE,
    "recipe after a semicolon": f"libk.so: k.cu ; nvcc {FLAGS} -shared k.cu -o $@ # why\nnone: ;\n",
    "hash in a recipe": f"F = {FLAGS}\n" + USE.replace("nvcc", "echo '#' && nvcc"),
    "static pattern": f"all: libk.so\nlibk.so: lib%.so: %.cu\n\tnvcc {FLAGS} -shared $< -o $@\n",
    "suffix rule": f"libk.so: k.o\n\tnvcc -shared k.o -o $@\n.cu.o:\n\tnvcc {FLAGS} -c $<\n",
    "arithmetic": RULE + "more:\n\tmake -j$$(($$(nproc)+1)) $${J:-1} $$$$\n",
    "fi done": RULE + "clean:\n\tfor d in a b; do \\\n\t  if [ -d $$d ]; then rm -r $$d; fi \\\n\tdone\n",
    "recipe for another shell": RULE + "out:\n\tif not exist out mkdir out\n",
    "no last line break": RULE.rstrip(),
    "byte order mark": "\ufeff# é\n" + RULE,
}
SCRIPTS = {
    "backslash at the end": SCRIPT + " \\\n",
    "backslash in a comment": "# old \\\n" + SCRIPT,
    "continuation": SCRIPT.replace(" -shared", " \\\n  -shared"),
    "comments in backticks": SCRIPT + " \\\n  `# where` \\\n  --user\n",
    "brackets in a test": "if [ \\( -f a \\) -o -f b ]; then :; fi\n" + SCRIPT,
    "loop over the arguments": "for a do\n  echo $a\ndone\n" + SCRIPT,
    "here-document": "cat <<\\END ||\nit's\nEND\nexit\n" + SCRIPT,
    "fi done": "for a in b; do if true; then :; fi done\n" + SCRIPT,
}
CMAKE_FILES = {
    "comments": "#[a] note\n#[[ set(\n]]\n" + LISTS,
    "brackets and quotes": 'set(A [=[ ) ]=] -DB="c d" $ENV{E} ${F_${G}})\n' + LISTS,
    "loop over lists": f"set(A {FLAGS})\nforeach(a IN LISTS A ITEMS -g)\n"
    "  list(APPEND CUDA_NVCC_FLAGS ${a})\nendforeach()\ncuda_add_library(k k.cu)\n",
    "branches": "IF (A AND (B OR C))\nELSEIF (D)\nELSE (A)\nENDIF (A)\nblock()\nendblock()\n" + LISTS,
    "byte order mark": "\ufeff# é\n" + LISTS,
}
CASES = [
    pytest.param(name, text, id=f"{name}: {case}")
    for name, cases in {"Makefile": MAKEFILES, "make.sh": SCRIPTS, "CMakeLists.txt": CMAKE_FILES}.items()
    for case, text in cases.items()
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(("name", "text"), CASES)
def test_only_the_dead_flag_goes(name, text, line_end, tmp_path):
    text = text.replace("\n", line_end)
    result = migrate(write(tmp_path, {**SOURCES, name: text}))
    assert [finding.message for finding in result.findings if not finding.fixed] == []
    assert (tmp_path / name).read_bytes().decode() == text.replace(DEAD, "")


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("Makefile", RULE + "G = $(strip a\n", 3),
        ("Makefile", RULE + "define G\n", 3),
        ("Makefile", "\nnvcc -arch=sm_35 k.cu\n" + RULE, 2),
        ("CMakeLists.txt", LISTS + "# why\nif(A)\n", 4),
        ("CMakeLists.txt", LISTS + "foreach(a b)\nendif()\n", 4),
        ("CMakeLists.txt", LISTS + '# why\nset(A "b)\n', 4),
    ],
)
def test_a_broken_file_is_named_with_its_line(name, text, line, tmp_path):
    result = plan(write(tmp_path, {**SOURCES, name: text}))
    assert (result.patch, [(f.rule, f.line) for f in result.findings]) == (b"", [("build-unread", line)])


@pytest.mark.parametrize("folder", ["ops[v2]", "a b", "[old]/ops", "what?"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Makefile", f"all:\n\tnvcc -std=c++20 {FLAGS} -c op.cu\n"),
        ("make.sh", f"nvcc -std=c++20 {FLAGS} -c *.cu\n"),
        (
            "CMakeLists.txt",
            f"set(CUDA_NVCC_FLAGS -std=c++20 {FLAGS})\ncuda_add_library(op ${{PROJECT_SOURCE_DIR}}/op.cu)\n",
        ),
    ],
    ids=["make", "shell", "cmake"],
)
def test_the_name_of_a_folder_is_no_pattern(folder, name, text, tmp_path):
    migrate(write(tmp_path, {f"{folder}/op.cu": SOURCES["op.cpp"], f"{folder}/{name}": text}))
    assert (tmp_path / folder / name).read_text() == text.replace(DEAD, "")
