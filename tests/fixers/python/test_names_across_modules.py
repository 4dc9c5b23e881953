"""A name that arrives through another module is fixed only where all of its meanings and uses agree."""

import pytest
from trees import CALLER, FUNCTION, LEGACY, migrate, plan, read, write

NP = "import numpy as np\n"
STAR = "from utils import *\n"
OLD_OPERATOR = {
    "setup.py": "from torch.utils.cpp_extension import CppExtension\nCppExtension('op', ['op.cpp'])\n",
    "op.cpp": LEGACY,
    "requirements.txt": "torch==1.0.1\n",
}


@pytest.fixture
def migrated(tmp_path):
    def migrated(files):
        migrate(write(tmp_path, {".git/HEAD": "", **files}))
        assert not plan(tmp_path).changes
        return {name: text.decode() for name, text in read(tmp_path).items()}

    return migrated


@pytest.mark.parametrize(
    ("lent", "before", "after"),
    [
        ("from torchvision.transforms import Scale", "utils.Scale(3)", "utils.Scale(3)"),
        ("from numpy import product", "utils.product([1])", "utils.product([1])"),
        ("from torchvision import transforms", "utils.transforms.Scale(3)", "utils.transforms.Resize(3)"),
    ],
)
def test_a_name_that_is_mended_at_its_import_keeps_its_spelling(migrated, lent, before, after):
    files = {"utils.py": f"{lent}\n", "m.py": f"import utils\n{STAR}{before}\n"}
    assert migrated(files)["m.py"].endswith(f"{after}\n")


@pytest.mark.parametrize(
    ("lent", "line", "is_converted"),
    [
        ("import random", "random.shuffle(a)", False),
        ("from subprocess import check_output", "check_output(a)", False),
        ("try:\n    import ujson as json\nexcept ImportError:\n    import json", "json.dumps(a)", False),
        ("import math", "math.sqrt(a)", True),
        ("import random", "a.random.shuffle(a)", True),
        ("def shuffle(a): pass", "shuffle(a)", True),
    ],
)
def test_python_2_is_judged_with_the_names_of_a_star_import(migrated, lent, line, is_converted):
    text = f"import op\n{STAR}def f(a):\n    print 'f'\n    {line}\n"
    after = migrated({**OLD_OPERATOR, "utils.py": f"{lent}\n", "m.py": text})
    assert (after["m.py"] != text) == is_converted


@pytest.mark.parametrize("back", ["from .a import *\n", "from . import *\n"])
@pytest.mark.parametrize(("other", "value"), [(NP, "int"), ("", "int"), ("import cupy as np\n", "np.int")])
def test_a_cycle_of_star_imports_adds_no_meaning(migrated, back, other, value):
    files = {
        "p/__init__.py": "from .a import *\n",
        "p/a.py": f"{NP}from .b import *\ndef f():\n    return np.int\n",
        "p/b.py": other + back,
    }
    assert migrated(files)["p/a.py"].endswith(f"return {value}\n")


@pytest.mark.parametrize(("condition", "is_fixed"), [("__name__ == '__main__'", True), ("debug", False)])
def test_a_namesake_under_a_condition_leaves_a_fix_or_a_report(tmp_path, condition, is_fixed):
    files = {"utils.py": f"if {condition}:\n    np = 1\n", "m.py": f"{NP}{STAR}x = np.int\n"}
    [finding] = plan(write(tmp_path, files)).findings
    assert (finding.rule, finding.fixed) == ("removed-import", is_fixed)


@pytest.mark.parametrize(
    ("place", "text", "value"),
    [
        ("utils.py", "import cupy as np\n", "np.int"),
        ("tools/utils.py", "import cupy as np\n", "np.int"),
        ("utils.py", NP, "int"),
        ("other/utils.py", "import cupy as np\n", "int"),
    ],
)
@pytest.mark.parametrize("line", [STAR, "from utils import np\n"])
def test_an_absolute_import_in_a_package_may_not_be_the_sibling(migrated, line, place, text, value):
    files = {"p/__init__.py": "", "other/__init__.py": "", "p/utils.py": NP, "p/m.py": f"{line}x = np.int\n"}
    assert migrated({**files, place: text})["p/m.py"].endswith(f"x = {value}\n")


def test_a_call_that_may_be_of_a_class_outside_the_package_stays(migrated):
    caller = CALLER.format("ops")
    files = {"p/__init__.py": "", "p/ops.py": FUNCTION, "p/net.py": caller, "ops.py": "class Scale: pass\n"}
    assert migrated(files)["p/net.py"].endswith("Scale(2)(x)\n")


@pytest.mark.parametrize(
    ("lent", "own", "use", "is_fixed"),
    [
        ("import imp", "", "imp.reload(a)", False),
        ("import cgi", "", "cgi.escape(a)", False),
        ("from numpy import asscalar", "", "asscalar(a)", False),
        ("import imp", "import imp\n", "imp.reload(a)", True),
        ("import numpy", "", "numpy.asscalar(a)", True),
    ],
)
def test_a_use_stays_with_the_import_that_is_kept_for_it(migrated, lent, own, use, is_fixed):
    after = migrated({"utils.py": f"{lent}\n", "m.py": f"{STAR}{own}def f(a):\n    return {use}\n"})
    assert (use not in after["m.py"]) == is_fixed


@pytest.mark.parametrize(
    ("lent", "use", "is_fixed"),
    [
        ("import cPickle as pickle", "pickle.load(open(p))", False),
        ("import cPickle as pickle", "pickle.load(open(p, 'rb'))", True),
        ("from torchvision.transforms import Scale", "Scale((320, 240))", False),
        ("from torchvision.transforms import Scale", "Scale(320)", True),
        ("from torchvision.transforms import RandomSizedCrop", "RandomSizedCrop(224, kind)", False),
    ],
)
def test_an_import_is_renamed_only_if_that_serves_the_other_files(migrated, lent, use, is_fixed):
    after = migrated({"utils.py": f"{lent}\n", "m.py": f"{STAR}x = {use}\n"})
    assert (after["utils.py"] != f"{lent}\n") == is_fixed


def test_a_file_is_opened_as_bytes_for_what_may_be_either_pickle(migrated):
    files = {
        "utils.py": "try:\n    import cPickle as pickle\nexcept ImportError:\n    import pickle\n",
        "m.py": f"import cPickle as pickle\n{STAR}def f(o, p):\n    pickle.dump(o, open(p, 'w'))\n",
    }
    assert "open(p, 'wb')" in migrated(files)["m.py"]


@pytest.mark.parametrize("line", [STAR, "from utils import make_grid\n"])
@pytest.mark.parametrize(
    ("lent", "count"),
    [("torch.nn.functional import affine_grid as make_grid", 2), ("torchvision.utils import make_grid", 1)],
)
def test_a_renamed_affine_grid_changes_with_grid_sample(migrated, line, lent, count):
    text = f"import op\nimport torch.nn.functional as F\n{line}y = F.grid_sample(x, make_grid(t, size))\n"
    after = migrated({**OLD_OPERATOR, "utils.py": f"from {lent}\n", "m.py": text})
    assert after["m.py"].count("align_corners=True") == count


@pytest.mark.parametrize(
    ("head", "is_fixed"),
    [
        ("from torch import zeros\nfrom numpy import *\n", False),
        (f"from torch import zeros\n{STAR}", False),
        (f"{STAR}from torch import zeros\n", True),
        ("from torch import zeros\nfrom glob import *\n", True),
    ],
)
def test_a_later_star_import_of_numpy_may_replace_a_function_of_torch(migrated, head, is_fixed):
    text = f"import op\n{head}def f():\n    m = zeros(3) > 0\n    return 1 - m\n"
    after = migrated({**OLD_OPERATOR, "utils.py": "from numpy import *\n", "m.py": text})
    assert (after["m.py"] != text) == is_fixed


@pytest.mark.parametrize(("holder", "value"), [("config", "config.xp.float"), ("options", "float")])
def test_a_global_that_another_file_sets_is_unknown(migrated, holder, value):
    text = f"import config, torch\n{holder}.xp = torch\nx = config.xp.float\n"
    assert migrated({"config.py": f"{NP}xp = np\n", "m.py": text})["m.py"].endswith(f"x = {value}\n")


@pytest.mark.parametrize(
    ("head", "is_converted"),
    [
        (f"{STAR}from fenics import *\n", False),
        (f"from fenics import *\n{STAR}", True),
        (f"{STAR}from math import *\n", True),
    ],
)
def test_a_later_library_may_have_a_function_class_of_its_own(migrated, head, is_converted):
    text = head + FUNCTION.partition("\n")[2]
    after = migrated({"utils.py": "from torch.autograd import *\n", "m.py": text})
    assert (after["m.py"] != text) == is_converted


@pytest.mark.parametrize(("holder", "takes_instances"), [("allops", True), ("other", False)])
def test_a_class_may_be_looked_up_in_a_module_that_imports_all(migrated, holder, takes_instances):
    main = f"import allops, other\nallops.Scale(3)(x)\ngetattr({holder}, name)(2)(x)\n"
    after = migrated({"fn.py": FUNCTION, "allops.py": "from fn import *\n", "m.py": main})
    assert (after["m.py"] == main) == takes_instances


@pytest.mark.parametrize("is_quoted", [True, False])
def test_a_helper_in_a_string_is_not_the_starred_function_of_its_name(migrated, is_quoted):
    text = f"import imp\n{STAR}x = imp.load_source(a, b)\n"
    made = migrated({"utils.py": "", "m.py": text})["m.py"]
    helper = made[made.index("def load_source") : made.index("x = load_source")]
    other = f"def load_source(a, b): pass\nNOTE = r'''\n{helper}'''\n" if is_quoted else helper
    assert ("imp.load_source(a, b)" in migrated({"utils.py": other, "m.py": text})["m.py"]) == is_quoted


def test_a_large_cycle_whose_modules_import_one_library(migrated):
    files = {f"p/m{n}.py": f"{NP}from . import *\nx = np.int\n" for n in range(50)}
    files["p/__init__.py"] = "".join(f"from .m{n} import *\n" for n in range(50))
    assert "np.int" not in "".join(migrated(files).values())
