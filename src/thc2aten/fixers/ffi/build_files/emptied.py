"""What a build file gets if compiling the kernels was all its work."""

from collections.abc import Collection, Sequence

from thc2aten.core.changes import apply
from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.build_files.detours import PLAIN_PATH
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.script_strings import relative
from thc2aten.project.builds import jobs
from thc2aten.project.python import meanings
from thc2aten.syntax import layout
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import BuildFile, Statement

_STARTS_A_PROCESS = ("subprocess", "system", "popen")


def is_idle(script: BuildFile, gone: Collection[Statement]) -> bool:
    left = (s for s in script.statements if s not in gone and s.kind not in ("assignment", "loop"))
    return all(edits.is_message(s) or (s.words and s.words[0].text == "set") for s in left)


def refilled(file: BuildFile, made: Sequence[Edit], ported: Sequence[FfiExtension]) -> Edit:
    """A script that only compiled kernels still does, through the scripts that now build them."""
    callers = jobs.jobs_reading(ported[0].project, file.path)
    run_anyway = {jobs.python_script(command) for job in callers for command in job.commands}
    last = max((edit.end for edit in made), default=0)
    closing = (s.start for s in file.statements if s.start >= last and not s.blocks and edits.is_message(s))
    place = min(closing, default=len(file.text))
    opening = apply(file.text[:place], sorted(made, key=lambda edit: edit[:2])).rstrip()
    lines = [opening, ""] if opening else []
    for script in {e.script.path: e.script for e in ported if file.path in e.build_files}.values():
        folder, _, name = relative(script.path, file.path.parent).rpartition("/")
        is_plain = PLAIN_PATH.fullmatch(folder + name)
        may_run_this = meanings.names_any(script.source, *_STARTS_A_PROCESS)
        builds = meanings.names_any(script.source, "build")
        if is_plain and builds and not may_run_this and script.path not in run_anyway:
            here = f'$(dirname "$0")/{folder}'.rstrip("/")  # it may be started in any folder
            lines.append(f'(cd "{here}" && python {name})')
        else:
            lines.append(f"# {name} compiles the kernels.")
    newline = layout.newline(file.text)
    return Edit(0, len(file.text), newline.join(lines) + newline + file.text[place:], file.path)


def makes_nothing(makefile: BuildFile, gone: Collection[Statement]) -> bool:
    left = [s for s in makefile.statements if s not in gone and (s.rule or s.kind in ("include", "opaque"))]
    return all(edits.is_message(s) or (s.words and s.words[0].text == "rm") for s in left)


def with_notice(makefile: BuildFile, made: Sequence[Edit], ported: Sequence[FfiExtension]) -> Edit:
    """A Makefile keeps its goals, since other files may ask for them. So it says where their work went."""
    scripts = dict.fromkeys(e.script.path for e in ported if makefile.path in e.build_files)
    newline = layout.newline(makefile.text)
    notices = [f"# {relative(path, makefile.path.parent)} compiles the kernels.{newline}" for path in scripts]
    text = apply(makefile.text, sorted(made, key=lambda edit: edit[:2]))
    start = text.find("\n") + 1 if text.startswith("#!") else layout.first_line_start(text)
    return Edit(0, len(makefile.text), text[:start] + "".join(notices) + text[start:], makefile.path)
