"""A check macro that the project may define itself, in a header that the include path picks."""

from thc2aten.core.model import Site
from thc2aten.project import Source, Text
from thc2aten.project.files.included import tail_of


def unless_rivalled(source: Source, site: Site, name: str, successor: str) -> Site:
    """The include path chooses between two headers of one name, and either may define the macro."""

    def rivals() -> list[str]:
        owners = (each for each in source.project.mentioning(name) if name in each.code.macros_named)
        return [
            owner.path.as_posix()
            for owner in owners
            if not all(owner.code.mentions(successor, macro.body) for macro in owner.code.macros_named[name])
        ]

    def may_include_one(text: Text) -> bool:
        searched = (
            i
            for i in text.code.includes
            if not (i.quoted and source.project.holds(text.path.parent / i.header))
        )
        return any(path.endswith(tail_of(include.header)) for include in searched for path in paths)

    paths = source.project.remember(("rival definitions", name), rivals)
    if not paths or source.defines(name) or not source.sees(("rival header", name), may_include_one):
        return site
    message = f"{name} is now {successor}, unless the include path leads to the project's own {name}"
    return site._replace(message=message, safe=False, severity="warning")
