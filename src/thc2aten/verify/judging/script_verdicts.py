"""Which verdicts about scripts and steps a run reports."""

from dataclasses import dataclass

from thc2aten.verify.finding.selection import Selection, is_named
from thc2aten.verify.verdict import Verdict


@dataclass(frozen=True)
class AboutAScript:
    verdict: Verdict
    is_inside: bool
    is_of_a_chosen_route: bool
    """Whether an extension that was asked for needs it."""

    @property
    def names_an_extension(self) -> bool:
        """As that of a script that still uses torch.utils.ffi does."""
        return self.verdict.name != self.verdict.script.name

    def counts_in_any_case(self, selection: Selection) -> bool:
        return self.is_of_a_chosen_route or (self.is_inside and not selection.names)


def reported(candidates: list[AboutAScript], chosen: list[str], selection: Selection) -> list[Verdict]:
    """A script that failed counts if it lies under PATH, or may have held what was asked for."""
    found = chosen + [each.verdict.name for each in candidates if each.names_an_extension]
    all_found = all(any(is_named(name, [wanted]) for name in found) for wanted in selection.names)

    def is_wanted(each: AboutAScript) -> bool:
        if each.names_an_extension:
            return selection.wants(each.verdict.name)
        return each.is_of_a_chosen_route or not selection.names or not all_found

    kept = list(filter(is_wanted, candidates))
    inside = [each for each in kept if each.is_inside or each.is_of_a_chosen_route]
    return list(
        dict.fromkeys(each.verdict for each in (inside if all_found and (inside or chosen) else kept))
    )
