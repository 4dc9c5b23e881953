"""Turns a `create_extension` script into one that builds a torch extension in place."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi import kernels, packaging
from thc2aten.fixers.ffi.binding import Binding
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.packaging import Layout
from thc2aten.fixers.ffi.script import FfiScript
from thc2aten.fixers.ffi.script_strings import listed_apart, relative
from thc2aten.fixers.ffi.users import FFI, is_of_ffi
from thc2aten.project.builds import jobs
from thc2aten.project.file_patterns import fits
from thc2aten.project.python import meanings
from thc2aten.syntax import layout
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python.edits import replace
from thc2aten.syntax.python.tree import callee_of, inner_of, items

_HERE = "os.path.dirname(os.path.abspath(__file__))"
_BUILDERS = {"False": "CppExtension", "True": "CUDAExtension"}
_DROPPED = ("verbose", "with_cuda", "package", "relative_to")
_TUPLES = ("tuple", "expression_list")
_NAMES = re.compile(r"""\[(?:["'][^"']+["'](?:, )?)+(?<! )\]""")  # a list of literals, on one line
_HEADER_MACROS = (
    "[('BIND_' + os.path.splitext(os.path.basename(h))[0].upper().replace('-', '_').replace('.', '_'), None)"
    " for h in {}]"
)


def imports(ports: Sequence["ScriptPort"]) -> Iterator[Edit]:
    """The imports that all the extensions of a script need, in the place of ffi's."""
    module = ports[0].module
    switches = {port.switch for port in ports}
    is_computed = not switches <= _BUILDERS.keys()
    classes = [name for switch, name in _BUILDERS.items() if switch in switches or is_computed]
    lines = []
    if any(port.build_calls() for port in ports):
        lines.append("from setuptools import setup")
        classes.insert(0, "BuildExtension")
    lines.append(f"from torch.utils.cpp_extension import {', '.join(classes)}")
    statements = {s: list(python_edits.imported(module, s)) for s in module.nodes(*python_edits.IMPORTS)}
    taken = {path for names in statements.values() for _, path, _ in names if is_of_ffi(path)}
    _check_no_other_use([port.script for port in ports], taken)
    # `import torch.utils.ffi` may be all that binds `torch`.
    torches = [path for names in statements.values() for _, path, bound in names if bound == "torch"]
    if torches and all(is_of_ffi(path) for path in torches):
        lines.insert(0, "import torch")
    for statement, names in statements.items():
        gone = [node for node, path, _ in names if is_of_ffi(path)]
        if gone or module.field(statement, "module_name") == FFI:
            yield from python_edits.rewrite_import(module, statement, gone, lines)
            if statement.parent == module.root:
                lines = []


def _check_no_other_use(scripts: Sequence[FfiScript], imported: set[str]) -> None:
    """Only the calls are rewritten, so any other use of ffi would be left without its import."""
    source = scripts[0].source
    callees = [callee_of(script.call) for script in scripts]
    words = {"ffi", "create_extension", *(path.rpartition(".")[2] for path in imported)} - {"*"}
    for mention in meanings.mentions(source, *sorted(words)):
        is_rewritten = any(c.start_byte <= mention.start_byte < c.end_byte for c in callees)
        if not is_rewritten and any(map(is_of_ffi, meanings.possible(source, mention))):
            message = f"{source.module[mention]} is used for more than a call; call create_extension directly"
            raise scripts[0].blocked(mention, message)


class ScriptPort:
    def __init__(self, extension: FfiExtension, binding: Binding, place: Layout, script: FfiScript) -> None:
        """`script` is as the steps before have left it."""
        self.extension, self.binding, self.place = extension, binding, place
        self.script, self.module = script, script.module
        self.arguments = self.script.arguments
        given = self.arguments.get("with_cuda")
        switch = python_edits.operand(self.module, self._constant(given) or given) if given else "False"
        self.switch = "True" if switch == "False" and extension.kernels else switch

    def _constant(self, use: Node) -> Node | None:
        """The `True`, `False` or `[]` of a variable that is set once, and serves this argument alone."""
        name = self.module[use]
        others = [n for n in python_edits.references(self.module, name) if n != use]
        statement = (
            python_edits.statement_of(others[0]) if use.type == "identifier" and len(others) == 1 else None
        )
        if not statement or statement.parent != self.module.root:
            return None
        is_plain = self.module[statement].split() in ([name, "=", value] for value in ("True", "False", "[]"))
        return inner_of(statement).child_by_field_name("right") if is_plain else None

    def _emptied(self) -> list[str]:
        """The arguments that the earlier steps have left with nothing in them."""
        lists = (
            name for name in ("extra_objects", "extra_compile_args") if self.extension.script.strings(name)
        )
        values = {name: self._constant(self.arguments[name]) or self.arguments[name] for name in lists}
        return [name for name, value in values.items() if self.module[value] == "[]"]

    @cached_property
    def _here(self) -> str:
        """The script's folder: in its own variable, if it has one."""
        pattern = r"(\w+) = (os\.path|osp|path)\.dirname\(\2\.(?:real|abs)path\(__file__\)\)"
        assignments = self.module.nodes("assignment", "augmented_assignment")
        last_by_name = {self.module.field(node, "left"): node for node in assignments}
        at_top = set(items(self.module.root))
        for node in last_by_name.values():
            is_ahead = node.parent in at_top and node.end_byte < self.script.call.start_byte
            if is_ahead and (found := re.fullmatch(pattern, self.module[node])):
                return found[1]
        return _HERE

    def build(self) -> Iterator[Edit]:
        """The step after `script_strings`: the call and the build."""
        module = self.module
        yield from self._builds()
        yield replace(self.script.call, self._call())
        spent = (self.arguments[name] for name in ("with_cuda", *self._emptied()) if name in self.arguments)
        for value in filter(None, map(self._constant, spent)):
            yield module.remove_statement(python_edits.statement_of(value))
        if self.place.script_writes_stub:
            statement = python_edits.statement_of(self.script.call)
            lines = list(self._stub_writer())
            if statement.parent == module.root:
                lines.append("")
            yield python_edits.insert_before(module, statement, *lines)
        yield from module.add_import("os", self.script.call)

    def _stub_writer(self) -> Iterator[str]:
        """`create_extension` wrote the package too, which also replaces a stale one in an old checkout."""
        quoted = self.script.quoted
        folder = "_package_dir" if any(self.module.identifiers("package_dir")) else "package_dir"
        text = packaging.stub_text(self.place, self.binding.functions)
        yield f"{folder} = os.path.join({self._here}, {', '.join(map(quoted, self.script.name.split('.')))})"
        yield f"os.makedirs({folder}, exist_ok=True)"
        if "." in self.script.name and self.module[self.arguments.get("package")] == "True":
            parent = f"os.path.join({folder}, os.pardir, {quoted('__init__.py')})"
            yield f"open({parent}, {quoted('a')}).close()"  # for find_packages()
        yield f"with open(os.path.join({folder}, {quoted('__init__.py')}), {quoted('w')}) as stub:"
        yield f"    stub.write({text!r})"

    def build_calls(self) -> list[Node]:
        found = []
        for use in self.script.uses():
            member = python_edits.attribute_of(use)
            call = python_edits.call_of(member) if member else None
            if (
                member
                and call
                and self.module.field(member, "attribute") == "build"
                and call.parent
                and call.parent.type == "expression_statement"
            ):
                found.append(call.parent)
            elif (
                use != self.script.variable
                and not self.script.call.start_byte <= use.start_byte < self.script.call.end_byte
            ):
                raise self.script.blocked(use, "the cffi object is used for more than build()")
        return found

    def _is_binary_named(self) -> bool:
        """Whether a build step, such as a move, knows the binary by the name that cffi gave it."""
        name = self.place.name.rpartition(".")[2] + ".so"
        steps = (c for c in jobs.commands(self.extension.project) if c.program != "rm")
        return any(text.rpartition("/")[2] == name for step in steps for text in step.texts)

    def _builds(self) -> Iterator[Edit]:
        quoted, variable = self.script.quoted, self.module[self.script.variable]
        options = ".with_options(no_python_abi_suffix=True)" if self._is_binary_named() else ""
        for statement in self.build_calls():
            line = python_edits.line_break(self.module, statement)
            inner = " " if line == "; " else line + " " * len("setup(")
            text = (
                f"os.chdir({self._here}){line}"
                f"setup(name={quoted(self.script.name.strip('_'))}, ext_modules=[{variable}],"
                f" cmdclass={{{quoted('build_ext')}: BuildExtension{options}}},{inner}"
                f"script_args=[{quoted('build_ext')}, {quoted('--inplace')}])"
            )
            yield replace(statement, text)

    def _call(self) -> str:
        module, script = self.module, self.script
        dropped = (*_DROPPED, *self._emptied())
        values = {name: module[node] for name, node in self.arguments.items() if name not in dropped}
        values.pop("name")
        headers = self._list("headers")
        headers = f"[{headers}]" if self._is_one_header() else headers
        values = {
            "sources": self._sources(values),
            "depends": headers,
            **{n: v for n, v in values.items() if n not in ("sources", "headers")},
        }
        if self.binding.needs_header_macros:
            given = self.arguments.get("define_macros")
            values["define_macros"] = (
                python_edits.operand(module, given) + " + " if given else ""
            ) + _HEADER_MACROS.format(headers)
        if flags := self._flags(values.pop("extra_compile_args", "[]")):
            values["extra_compile_args"] = flags
        builder = _BUILDERS.get(self.switch, f"(CUDAExtension if {self.switch} else CppExtension)")
        arguments = [script.quoted(self.place.name), *(f"{name}={value}" for name, value in values.items())]
        first = items(script.call.child_by_field_name("arguments"))[0].start_byte
        outer = layout.newline(module.text, first) + layout.indentation(module.text, script.call.start_byte)
        is_broken = layout.line_start(module.text, first) > script.call.start_byte
        inner = (
            layout.newline(module.text, first) + layout.indentation(module.text, first)
            if is_broken
            else outer + "    "
        )
        return f"{builder}({inner}{f',{inner}'.join(arguments)}{outer})"

    def _list(self, argument: str) -> str:
        """An argument's text, fit to have a list added to it. `create_extension` took tuples too."""
        terms = self.script.reaching(argument)
        for term in terms:
            if term.type in ("binary_operator", "parenthesized_expression", "conditional_expression"):
                terms += items(term)
        if any(term.type in _TUPLES for term in terms):
            return f"list({self.module[self.arguments[argument]]})"
        return python_edits.operand(self.module, self.arguments[argument])

    def _is_one_header(self) -> bool:
        reaching = self.script.reaching("headers")
        lists = (
            n
            for node in reaching
            for n in self.module.nodes("list", *_TUPLES, "list_comprehension", within=node)
        )
        return not any(lists) and all("*" not in named.text for named in self.script.headers)

    def _sources(self, values: dict[str, str]) -> str:
        extension, script = self.extension, self.script
        parts = [self._list("sources")]
        patterns = [
            extension.script.place(n.node, n.text[: n.text.rfind(".")] + ".cpp")
            for n in extension.script.sources
            if "*" in n.text
        ]
        if not any(fits(self.binding.path, pattern) for pattern in patterns):
            parts.append(f"[{script.quoted(relative(self.binding.path, script.folder))}]")
        if extension.kernels:
            objects = self._list("extra_objects")
            is_guarded = all(kernel.object.branch for kernel in extension.kernels)
            if listed_apart(extension):
                names = (script.quoted(relative(path, script.folder)) for path in extension.kernel_sources)
                objects, is_guarded = f"[{', '.join(names)}]", False
            elif extension.libraries:
                test = f"path.endswith({script.quoted('.cu')})"
                values["extra_objects"] = f"[path for path in {objects} if not {test}]"
                objects = f"[path for path in {objects} if {test}]"
            else:
                del values["extra_objects"]
            parts.append(
                objects if is_guarded or self.switch == "True" else f"({objects} if {self.switch} else [])"
            )
        joined = parts[:1]
        for part in parts[1:]:
            if _NAMES.fullmatch(joined[-1]) and _NAMES.fullmatch(part):
                joined[-1] = f"{joined[-1][:-1]}, {part[1:]}"
            else:
                joined.append(part)
        return " + ".join(joined)

    def _flags(self, host: str) -> str:
        """A plain list would go to nvcc as well, which refuses most of a C compiler's flags."""
        extension, quoted = self.extension, self.script.quoted
        kept = kernels.flags(extension.kernels, list(extension.project.sources(extension.native_files)))
        device = [
            quoted(flag)
            if isinstance(flag, str)
            else f"{quoted('-I')} + os.path.join({self._here}, {quoted(relative(flag, self.script.folder))})"
            for flag in dict.fromkeys([*kept, *kernels.hidden_macros(extension.script, extension.kernels)])
        ]
        if not extension.kernels or (host == "[]" and not device):
            return "" if host == "[]" else host
        return f"{{{quoted('cxx')}: {host}, {quoted('nvcc')}: [{', '.join(device)}]}}"
