"""`thc2aten rules` and `thc2aten explain`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from thc2aten.engine.catalog import Catalog, Rule

RuleFolders = Annotated[
    list[Path] | None, typer.Option("--rules", metavar="DIR", help="Also load the TOML rules in this folder.")
]


def _catalog(folders: list[Path] | None) -> "Catalog":
    from thc2aten.engine.catalog import load_catalog
    from thc2aten.project.files.config import find_config

    config = find_config(Path.cwd())
    configured = [config.path.parent / folder for folder in config.rules if config.path]
    return load_catalog(tuple(dict.fromkeys(folder.resolve() for folder in [*(folders or ()), *configured])))


def complete_rule(prefix: str) -> list[str]:
    return [rule for rule in _catalog(None).rules if rule.startswith(prefix)]


def rules(
    folders: RuleFolders = None,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print the whole reference.")] = False,
) -> None:
    """List the rules."""
    from thc2aten.output.reference import markdown

    catalog = _catalog(folders)
    if as_markdown:
        print("\n".join(markdown(catalog.rules.values())), end="")
        return
    width = max(map(len, catalog.rules))
    for rule_id, rule in sorted(catalog.rules.items()):
        print(f"{rule_id:{width}}  {rule.severity:7}  {rule.fix or '-':6}  {rule.summary}")


def explain(
    rule: Annotated[
        str, typer.Argument(help="A rule's id, or a name from an error.", autocompletion=complete_rule)
    ],
    folders: RuleFolders = None,
) -> None:
    """Show one rule, with its reason and a before and after."""
    from thc2aten.output.reference import explanation

    catalog = _catalog(folders)
    found = [] if rule in catalog.rules else _rules_for_name(rule, catalog)
    pages = ("\n".join(explanation(each)).removeprefix("## ") for each in found or [catalog.get(rule)])
    print("\n".join(pages), end="")


def _rules_for_name(name: str, catalog: "Catalog") -> "list[Rule]":
    """The rules about a name. Prints what takes its place, where more is known than they say."""
    from thc2aten.engine.registry import every_fixer
    from thc2aten.toolchain.rule_links import link_name

    if link := link_name(name):
        if link.by_hand:
            print(link.by_hand, end="\n\n")
        return [link.rule]
    # No error leads to a name that is only deprecated, is a user's own, or fails only in some uses.
    word = name.rpartition("::")[2]
    woken = [catalog.rules[fixer.rules[0]] for fixer in every_fixer() if word in fixer.words and "_" in word]
    examples = (rule for rule in catalog.rules.values() if rule.after)
    replacing = [rule for rule in examples if _holds(rule.before, word) and not _holds(rule.after, word)]
    return catalog.by_word.get(word) or woken or replacing


def _holds(code: str, word: str) -> bool:
    return word in re.findall(r"\w+", code)
