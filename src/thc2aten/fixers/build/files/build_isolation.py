"""The rule build-isolation: pip hides torch from a build, and `setup.py develop` calls pip."""

import re
from collections.abc import Iterator

from thc2aten.core.errors import Thc2atenError
from thc2aten.core.model import Edit, Site
from thc2aten.core.toml_files import read_toml
from thc2aten.fixers.build.files import folders
from thc2aten.fixers.build.files.common import assignments, remembered, site_at
from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.builds import setup_arguments
from thc2aten.project.builds.jobs import Job, python_script
from thc2aten.project.builds.programs import PIP
from thc2aten.project.python import imports
from thc2aten.project.routes import steps
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import BuildFile, Command

_AS_DEVELOP_WAS = steps.assignments(steps.AS_DEVELOP_WAS)
_OTHER_INSTALLERS = ("uv", "poetry", "pdm", "pipenv")  # as `uv pip install` or `poetry run pip install`
_TORCH_REQUIREMENT = re.compile(r"(?i)torch(?:vision|audio)?(?![\w.-])")
_BASIC_REQUIREMENT = re.compile(r"(?i)(?:setuptools|wheel)(?![\w.-])")
# Any other package may depend on torch.
_WITHOUT_TORCH = re.compile(
    r"(?i)(?:setuptools(?:[-_]scm)?|wheel|pip|packaging|ninja|cmake|cython|cffi|pybind11|psutil"
    r"|(?:oldest-supported-)?numpy)(?![\w.-])"
)
# A build either does without these or fails. It would quietly pass over a plug-in such as setuptools_scm.
_NO_PLUG_IN = re.compile(
    r"(?i)(?:setuptools|wheel|pip|packaging|pytest-runner|(?:oldest-supported-)?numpy|cython|cffi|pybind11"
    r"|psutil|ninja|cmake|torch\w*)(?![\w.-])"
)
_SETUP_REQUIRES = re.compile(r"(?m)^setup_requires *=(.*(?:\r?\n[ \t].*)*)")
_NO_ISOLATION = re.compile(r"(?:PIP|UV)_NO_BUILD_ISOLATION")
_C_SHELL = re.compile(r"(?m)(?:\A#!|^SHELL *:?=).*csh\b")  # which has no `NAME=value command`
_WINDOWS_SHELL = re.compile(r"(?im)^[ \t]*SHELL *:?=.*\b(?:cmd|powershell|pwsh)\b")  # nor `env`
# Any other variable ahead of a program may hold Make's `@`, as $(Q) does by custom.
_STARTS_WITH_A_FOLDER = re.compile(r'[^$]*/|\$[({](?!Q\b)[^$)}]*[)}]"?/')
_EDITABLE = {"-e", "--editable"}
_PIP_OPTIONS = {
    *_EDITABLE,
    *("-v", "-vv", "-vvv", "--verbose", "-q", "--quiet", "-U", "--upgrade", "--user"),
    *("--no-deps", "--force-reinstall", "--no-cache-dir", "--use-pep517"),
}
# pip runs the script afresh, so any other argument would be lost.
_DEVELOP_ARGUMENTS = {
    *("develop", "build", "build_ext", "clean", "install", "--all", "--inplace", "-i", "--force", "-f"),
    *("--user", "--no-deps", "-N", "-v", "-q"),
}


def build_isolation(job: Job) -> Iterator[Site]:
    if not job.scripts:
        return
    if any(s.text.startswith("export") and _NO_ISOLATION.fullmatch(s.variable) for s in assignments(job)):
        return
    for command in job.commands:
        path = python_script(command)
        script = job.project.source(path) if path and path in job.scripts else None
        if not script or "--no-build-isolation" in command.texts or _provides_torch(script):
            continue
        if _NO_ISOLATION.search(command.statement.text):
            continue
        is_python = command.program.startswith("python")
        if PIP.fullmatch(command.program) or (is_python and command.texts[:2] == ["-m", "pip"]):
            yield _unless_for_another(job, command, _unless_it_fetches(script, _pip_install(command, script)))
        elif command.program in _OTHER_INSTALLERS:
            message = f"{command.program} may hide the installed torch from this build"
            site = site_at(command.statement, message, _flag(command))
            yield site._replace(safe=False, severity="warning")  # its own settings may say otherwise
        elif is_python and "develop" in command.texts:
            yield _unless_for_another(job, command, _unless_it_fetches(script, _develop(command, script)))


def _unless_for_another(job: Job, command: Command, site: Site) -> Site:
    """Another package may need what pip fetches to build it."""
    if site.edits and folders.is_guessed(job, command):
        return site._replace(safe=False, severity="warning")
    rounds = job.by_statement[command.statement]  # of a loop
    return site if all(python_script(each) in job.scripts for each in rounds) else site._replace(safe=False)


def _unless_it_fetches(script: Source, site: Site) -> Site:
    """Without isolation, nothing fetches what `setup_requires` or `pyproject.toml` names."""
    required = _setup_requirements(script)
    if required and not _always_imports_torch(script):  # it may install today
        return site._replace(safe=False, severity="warning")
    required += _build_requirements(script)
    if any(setup_arguments(script, "use_scm_version", "pbr")) or not all(map(_NO_PLUG_IN.match, required)):
        return site._replace(safe=False, message=f"{site.message}; install its build requirements first")
    return site


def _setup_requirements(script: Source) -> list[str]:
    """The `setup_requires` of the script, and of the `setup.cfg` beside it."""
    listed = (each for given in setup_arguments(script, "setup_requires") for each in flow.elements(given))
    required = [text for each in listed for text in flow.strings(each) if not text.startswith(flow.UNKNOWN)]
    path = script.path.with_name("setup.cfg")
    if script.project.holds(path) and (config := script.project.text(path)):
        for entries in _SETUP_REQUIRES.findall(config.text):
            required += re.findall(r"(?m)(?:^|;)[ \t]*(\w[\w.-]*)", entries)
    return required


def _build_system(script: Source) -> dict[str, object]:
    path = script.path.with_name("pyproject.toml")
    if not script.project.holds(path):
        return {}
    try:
        system = read_toml(path).get("build-system")
    except Thc2atenError:
        return {}
    return system if isinstance(system, dict) else {}


def _build_requirements(script: Source) -> list[str]:
    requires = _build_system(script).get("requires")
    return [str(each) for each in requires] if isinstance(requires, list) else []


def _provides_torch(script: Source) -> bool:
    """Whether `pyproject.toml` asks for torch to build with, or for a backend other than setuptools."""
    if not str(_build_system(script).get("build-backend", "setuptools")).startswith("setuptools"):
        return True
    return any(map(_TORCH_REQUIREMENT.match, _build_requirements(script)))


def _may_get_torch(script: Source) -> bool:
    return not all(map(_WITHOUT_TORCH.match, _build_requirements(script)))


def _pip_install(command: Command, script: Source) -> Site:
    given = command.texts[command.texts.index("install") + 1 :]
    fix = _flag(command) if _EDITABLE.isdisjoint(given) else _environment(command)
    site = site_at(command.statement, "pip hides the installed torch from this build", fix)
    # It may be meant to install without its extension.
    if not _always_imports_torch(script) or _may_get_torch(script):
        return site._replace(safe=False, severity="warning")
    # Another package on the line may need the isolation.
    return site._replace(safe=len([text for text in given if text not in _PIP_OPTIONS]) == 1)


def _always_imports_torch(script: Source) -> bool:
    top = (
        each for statement, each in imports.with_statements(script) if statement.parent == script.module.root
    )
    return any(each.path.partition(".")[0] == "torch" for each in top)


def _develop(command: Command, script: Source) -> Site:
    name, *arguments = command.texts
    is_plain = name in ("setup.py", "./setup.py") and _DEVELOP_ARGUMENTS.issuperset(arguments)
    message = "`setup.py develop` now calls pip, which hides the installed torch from the build"
    site = site_at(command.statement, message, _environment(command) if is_plain else ())
    lacks_torch = _always_imports_torch(script) and not _may_get_torch(script)
    if lacks_torch or all(map(_BASIC_REQUIREMENT.match, _build_requirements(script))):
        return site
    return site._replace(safe=False, severity="warning")  # it may install today, with what pip fetches for it


def _flag(command: Command) -> list[Edit]:
    install = command.arguments[command.texts.index("install")]
    if install.statement is not command.statement:  # other commands may share the variable
        return []
    if install.statement.file.text[install.end : install.end + 1] in ("'", '"'):
        return []
    return [edits.edit(install, "install --no-build-isolation")]


def _may_run_without_sh(command: Command) -> bool:
    """On Windows, Make gives a recipe to cmd.exe unless it finds another shell."""
    tests = (test for block in command.statement.blocks for test in block.tests)
    if any("Windows_NT" in text and answer == text.startswith("ifeq") for text, answer in tests):
        return True
    return command.program.endswith(".exe") or command.statement.file.matches(_WINDOWS_SHELL)


@remembered
def _has_pip_settings(file: BuildFile) -> bool:
    return "PIP_CONFIG_SETTINGS" in file.code.replace(_AS_DEVELOP_WAS, "")


def _environment(command: Command) -> list[Edit]:
    """The variables go ahead of the program, or nowhere if its place is not plain."""
    statement, head = command.statement, command.head
    file = statement.file
    if file.language == "cmake" or head.text.startswith("@"):
        return []
    if file.language == "make" and _may_run_without_sh(command):
        return []
    if _has_pip_settings(file):  # ours would override the script's
        return []
    if file.language == "make" and head.parts and not _STARTS_WITH_A_FOLDER.match(head.written):
        return []
    if head.statement is statement:
        written = head
    elif len(head.statement.words) == 1:  # a variable that holds the program and no more
        written = statement.words[0]
        if written.variable != head.statement.variable:
            return []
    else:
        return []
    start = written.start
    if file.text[start - 1 : start] in ("'", '"'):
        start -= 1
    if written.start == statement.words[0].start:
        setter = "env " if file.matches(_C_SHELL) else ""
        return [Edit(start, start, f"{setter}{_AS_DEVELOP_WAS} ", file.path)]
    if statement.words[0].references:  # such as $(Q), which may hold Make's `@`
        return []
    return [Edit(start, start, f"env {_AS_DEVELOP_WAS} ", file.path)]  # after `sudo` or the like
