"""The catalogue as text: for `explain`, and as the rule reference."""

from collections.abc import Iterable, Iterator

from thc2aten.engine.catalog import Rule


def explanation(rule: Rule) -> Iterator[str]:
    """Markdown that also reads well as plain text."""
    facts = [rule.severity, f"{rule.fix} fix" if rule.fix else "reported only"]
    if rule.broke:
        facts.append(f"since {rule.broke}")
    yield f"## {rule.id}\n"
    yield f"{rule.summary} ({'; '.join(facts)}).\n"
    if rule.reason:
        yield rule.reason.strip() + "\n"
    if rule.review:
        yield f"To review in the fix: {rule.review}\n"
    if rule.advice:
        yield f"Where it is left to you: {rule.advice}\n"
    for title, code in (("Before" if rule.after else "Example", rule.before), ("After", rule.after)):
        if code:
            yield f"{title}:\n\n" + "".join(
                f"    {line}".rstrip() + "\n" for line in code.strip("\n").split("\n")
            )


def markdown(rules: Iterable[Rule]) -> Iterator[str]:
    ordered = sorted(rules, key=lambda rule: rule.id)
    yield "# Rules\n\nWritten by `thc2aten rules --markdown` from the files in `rules/`.\n"
    yield "| Rule | Severity | Fix | Finds |\n|---|---|---|---|"
    for rule in ordered:
        yield f"| [{rule.id}](#{rule.id}) | {rule.severity} | {rule.fix or 'none'} | {rule.summary} |"
    yield ""
    for rule in ordered:
        yield from explanation(rule)
