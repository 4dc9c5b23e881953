"""A ported kernel keeps the flags and the source that a plain run of its build gave to nvcc."""

import pytest
from test_ffi_port import KERNEL, WITH_KERNEL, extension
from trees import migrate, read, write

from thc2aten.syntax.build.limits import MAX_NESTING

NVCC = "nvcc -c -o k.cu.o k.cu"
RULES = f"all: k.cu.o\n\tpython build.py\nk.cu.o: k.cu\n\t{NVCC} $(FLAGS)\n"
DEBUGGING = "ifeq ($(DEBUG),1)\nFLAGS = -DN=1\nelse\nFLAGS = -DN=8\nendif\n" + RULES
DEFAULT = "SIZE ?= 8\nFLAGS = -DN=$(SIZE)\n" + RULES


def script_after(tmp_path, builds):
    write(tmp_path, extension(build=WITH_KERNEL, k_cu=KERNEL + "int n = N;\n") | builds)
    migrate(tmp_path)
    return read(tmp_path)["build.py"].decode()


@pytest.mark.parametrize(
    "builds",
    [
        {"Makefile": "FLAGS = $(addprefix -D,N=8)\n" + RULES},
        {"Makefile": "FLAGS = $(shell cat flags.txt)\n" + RULES},
        {"Makefile": "ALL = -DN=8 -g\nFLAGS = $(filter-out -g,$(ALL))\n" + RULES},
        {"make.sh": "bash k.sh -DN=8\npython build.py\n", "k.sh": f'{NVCC} "$@"\n'},
        {"make.sh": "export F=-DN=8\nbash k.sh\npython build.py\n", "k.sh": f"{NVCC} $F\n"},
        {"Makefile": RULES + "wide: FLAGS += -DN=8\nwide: all\n"},
        {"Makefile": "FLAGS = $(if $(FAST),--use_fast_math)\n" + RULES},
        {"Makefile": DEFAULT, "make.sh": "export SIZE=4\nmake\n"},
        {"Makefile": DEFAULT, "make.sh": "make SIZE=4\n"},
        {"make.sh": f"for n in 4 8; do {NVCC} -DN=$n; done\n"},
        {"Makefile": "FLAGS = -DN=8\n" + RULES + 'debug:\n\t$(MAKE) all FLAGS="-G -DN=2"\n'},
        {"Makefile": "DEBUG = 1\n" + DEBUGGING},
        {"make.sh": "nvcc -c -o k.cu.o fast.cu\n", "first.sh": f"{NVCC}\n", "fast.cu": KERNEL},
    ],
)
def test_a_build_in_doubt_is_not_ported(tmp_path, builds):
    assert "create_extension" in script_after(tmp_path, builds)


@pytest.mark.parametrize(
    "builds",
    [
        {"Makefile": "FLAGS := -DN=8 $(shell pkg-config --cflags opencv) $(ARCH)\n" + RULES},
        {"make.sh": "bash k.sh -arch=sm_61\npython build.py\n", "k.sh": f'{NVCC} -DN=8 "$@"\n'},
        {"Makefile": "FLAGS = -DN=8\n" + RULES + "debug: FLAGS += -G\ndebug: all\n"},
        {"Makefile": DEFAULT, "make.sh": "make\n"},
        {"Makefile": "DEBUG ?= 0\n" + DEBUGGING},
        {"make.sh": f"{NVCC} -DN=8\n", "first.sh": f"{NVCC} -DN=8\n"},
    ],
)
def test_a_plain_flag_is_kept(tmp_path, builds):
    assert "'nvcc': ['-DN=8']" in script_after(tmp_path, builds)


@pytest.mark.parametrize(
    ("flag", "kept"),
    [
        ("-I/usr/include/eigen3", "'-I/usr/include/eigen3'"),
        ("-isystem /opt/cub", "'-I/opt/cub'"),
        ("-isystem third", "third"),
        ("-I/usr/local/cuda-8.0/include", ""),
        ("-I /opt/site-packages/torch/lib/include", ""),
    ],
)
def test_another_librarys_headers_stay_in_reach(tmp_path, flag, kept):
    script = script_after(tmp_path, {"make.sh": f"{NVCC} {flag}\n", "third/lib.h": ""})
    assert kept in script and ("'-I" in script) == bool(kept)


@pytest.mark.parametrize(("depth", "is_ported"), [(2, True), (MAX_NESTING + 1, False)])
def test_a_build_that_is_only_partly_followed_blocks_the_port(tmp_path, depth, is_ported):
    """Past the limit, the last script might run the kernel's build with other flags."""
    chain = {f"step{n}.sh": f"bash step{n + 1}.sh\n" for n in range(depth)}
    chain[f"step{depth}.sh"] = "bash make.sh\n"
    script = script_after(tmp_path, chain | {"make.sh": f"{NVCC} -DN=8\npython build.py\n"})
    assert ("create_extension" not in script) == is_ported
