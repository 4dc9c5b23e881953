"""Mends a list of architectures where it is written, in whichever language.

A dead entry becomes the oldest live one if its own list keeps no other, or if live GPUs ran its code.
Otherwise it goes. Either is right whichever branches the build takes.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from thc2aten.core.model import Edit, Severity, Site
from thc2aten.fixers.build.gpus import notice, targets
from thc2aten.fixers.build.gpus.targets import Target
from thc2aten.project.guards.passage import Passage
from thc2aten.project.known.toolkit import Toolkit

_Word = TypeVar("_Word", bound=Hashable)

_NO_PTX = "this list of architectures has no PTX, so newer GPUs get no kernel"
_IN_STEP = "the kernels may count on its warps running in step"
_LINKED_APART = "the device link must name a target that its objects keep"
_FAMILIES = (50, 60, 70, 80, 90, 100)  # the first architecture of each
_HOPPER = 90  # a list that stops short of it shuts out GPUs that are in common use
_NEWEST_FAMILY = 120  # PTX from here on would reach no further GPU


class EntryGroup(NamedTuple):
    """Entries that are always passed together: those of one statement, or of one variable in one block."""

    owner: Hashable  # the statement, or the assignment that gave the variable its value
    blocks: tuple[Hashable, ...] = ()  # from the outermost

    def is_nested_with(self, other: "EntryGroup") -> bool:
        depth = min(len(self.blocks), len(other.blocks))
        return self.blocks != other.blocks and self.blocks[:depth] == other.blocks[:depth]


@dataclass(frozen=True)
class Entry(Generic[_Word]):
    target: Target
    word: _Word  # in which its number is written
    flag: _Word  # which asks for PTX or not: the same word, or one that the number goes into
    group: EntryGroup
    removal: tuple[_Word, ...]  # the words that go with it; none if it cannot simply go
    reach: Passage
    is_added: bool = False  # to what its variable held before

    def may_join(self, other: EntryGroup) -> bool:
        """Whether it may be passed with another list, and is not what a branch gives in that one's place."""
        return self.is_added or self.group.blocks == other.blocks or self.group.is_nested_with(other)


@dataclass(frozen=True)
class ListMend(Generic[_Word]):
    place: _Word
    changes: dict[_Word, str]  # "" removes a word
    message: str
    is_safe: bool
    is_error: bool
    notice: str = ""

    def site(self, offset: int, edits: Sequence[Edit]) -> Site:
        severity: Severity | None = None if self.is_error else "warning"
        return Site(offset, edits, self.message, self.is_safe, severity, notice=self.notice if edits else "")


class _Groups(Generic[_Word]):
    """The entries of some compilations by their group, and how the groups stand to each other."""

    def __init__(
        self, commands: Sequence[Sequence[Entry[_Word]]], is_dead: Callable[[Entry[_Word]], bool]
    ) -> None:
        self.entries: dict[EntryGroup, dict[Entry[_Word], None]] = {}
        numbered = [[entry for entry in command if entry.target.numbers] for command in commands]
        for entry in chain.from_iterable(numbered):
            self.entries.setdefault(entry.group, {})[entry] = None
        self.dead = dict.fromkeys(group for group, own in self.entries.items() if any(map(is_dead, own)))
        self._order = {group: index for index, group in enumerate(self.entries)}
        self._per_block = Counter(group.blocks for group in self.entries)
        self._nested: dict[EntryGroup, list[EntryGroup]] = {}
        for group in self.entries:
            for count in range(len(group.blocks)):
                outer = EntryGroup(group.owner, group.blocks[:count])
                if outer in self.entries:
                    self._nested.setdefault(outer, []).append(group)
                    self._nested.setdefault(group, []).append(outer)
        self._live_with: dict[EntryGroup, list[list[EntryGroup]]] = {}
        for command in numbered:
            together = dict.fromkeys(entry.group for entry in command)
            live = [group for group in together if group not in self.dead]
            for group in together:
                self._live_with.setdefault(group, []).append(live)

    def is_alone(self, group: EntryGroup) -> bool:
        return self._per_block[group.blocks] == 1

    def companions(self, group: EntryGroup) -> list[Entry[_Word]]:
        """The other entries of a group's variable, in the blocks around its own and inside that."""
        nested = sorted(self._nested.get(group, []), key=self._order.__getitem__)
        return [entry for other in nested for entry in self.entries[other] if entry.reach is Passage.TAKEN]

    def live_beside(self, group: EntryGroup) -> Iterator[Entry[_Word]]:
        """The entries of the live groups that a compilation may be given with this one."""
        for other in dict.fromkeys(chain.from_iterable(self._live_with[group])):
            yield from (entry for entry in self.entries[other] if entry.may_join(group))


class Mender(Generic[_Word]):
    def __init__(self, cuda: Toolkit, written: Callable[[_Word], str]) -> None:
        self.cuda, self.written = cuda, written
        self._for_cubins: set[_Word] = set()  # the flags that must stay without PTX
        self._linked_apart: set[_Word] = set()

    def mends(self, commands: Iterable[Sequence[Entry[_Word]]]) -> Iterator[ListMend[_Word]]:
        """Takes the entries that each compilation may be given, since several may share a list."""
        commands = list(commands)
        self._for_cubins.update(e.flag for command in commands for e in command if e.target.is_cubin)
        self._linked_apart.update(_linked_apart(commands))
        taken = [[entry for entry in command if entry.reach > Passage.BARRED] for command in commands]
        closed: dict[_Word, ListMend[_Word]] = {}
        for entries in taken:
            if mend := self._without_ptx(entries):
                closed.setdefault(mend.place, mend)
        groups = _Groups(taken, self._is_dead)
        for group in groups.dead:
            found, companions = groups.entries[group], groups.companions(group)
            has_outer = any(len(entry.group.blocks) < len(group.blocks) for entry in companions)
            # Two fixes must not empty one block between them.
            may_empty = has_outer and groups.is_alone(group) and all(entry.is_added for entry in found)
            for entry in (*found, *companions):
                closed.pop(entry.flag, None)
            yield self._dead_list(list(found), companions, groups.live_beside(group), may_empty)
        yield from closed.values()

    def _is_dead(self, entry: Entry[_Word]) -> bool:
        return bool(entry.target.refused(self.cuda))

    def _is_renamed(self, entry: Entry[_Word]) -> bool:
        return any(map(self.cuda.renames, entry.target.numbers))

    def _renamed(self, entries: Sequence[Entry[_Word]]) -> list[Entry[_Word]]:
        """The entries whose GPU has a new number, which the list does not name yet."""
        named = {number for entry in entries for number in entry.target.numbers}
        renamed = filter(self._is_renamed, entries)
        return [entry for entry in renamed if self._newest([entry]) not in named]

    def _needed_for_oldest(
        self, entries: Sequence[Entry[_Word]], kept: Sequence[Entry[_Word]]
    ) -> list[_Word]:
        """The dead entry whose binary the oldest live GPUs ran, as a T4 runs sm_70, unless they have one."""
        oldest = self.cuda.oldest_target
        if any(self._newest([entry]) == oldest or oldest in entry.target.numbers for entry in kept):
            return []
        dead = filter(self._is_dead, entries)
        return [entry.word for entry in dead if oldest // 10 * 10 in entry.target.numbers][:1]

    def _needed_for_ptx(self, entries: Sequence[Entry[_Word]], kept: Sequence[Entry[_Word]]) -> list[_Word]:
        """The first dead entry with PTX, unless those that are kept serve all the GPUs that it served."""
        with_ptx = [self._newest([entry]) for entry in kept if entry.target.has_ptx]
        if not with_ptx and _shuts_out_new_gpus(kept):
            with_ptx = [self._newest(kept)]  # which is about to gain it
        if with_ptx:
            # Below the PTX, a GPU runs the code for the first of its family.
            oldest, named = self.cuda.oldest_target, {self._newest([entry]) for entry in kept}
            if all(first in named for first in (oldest, *_FAMILIES) if oldest <= first < min(with_ptx)):
                return []
        dead = (entry for entry in entries if self._is_dead(entry) and not self._is_renamed(entry))
        return [entry.word for entry in dead if entry.target.has_ptx][:1]

    def _dead_list(
        self,
        entries: list[Entry[_Word]],
        companions: list[Entry[_Word]],
        beside: Iterable[Entry[_Word]],
        may_empty: bool,
    ) -> ListMend[_Word]:
        """`beside` holds the live lists that a compilation may be given with this one."""
        dead = [entry for entry in entries if self._is_dead(entry)]
        live = {e.word for e in entries if len(e.target.refused(self.cuda)) < len(e.target.numbers)}
        staying = live | {entry.word for entry in entries if not entry.removal}
        renamed = self._renamed(entries)
        if not live and not may_empty:
            staying.update([entry.word for entry in dead if not self._is_renamed(entry)][:1])
        staying.update(entry.word for entry in renamed)
        if kept := [entry for entry in entries if entry.word in staying]:
            staying.update(self._needed_for_ptx(entries, kept))
        kept = [entry for entry in entries if entry.word in staying]
        staying.update(self._needed_for_oldest(entries, [*kept, *companions] if may_empty else kept))
        changes: dict[_Word, str] = {}
        for entry in dead:
            if entry.word in staying:
                changes[entry.word] = targets.raised(self.written(entry.word), entry.target, self.cuda)
            else:
                changes.update(dict.fromkeys(entry.removal, ""))
        is_unwritten = any(changes[entry.word] == self.written(entry.word) for entry in dead)
        left = [entry for entry in entries if entry.word in staying]
        is_open = self._add_ptx(left, changes)
        # New GPUs take the newest PTX, and code may be compiled out of an older one.
        if self._lacks_ptx(left) or all(map(self._is_dead, left)):
            newer = [entry for entry in dict.fromkeys((*companions, *beside)) if not self._is_dead(entry)]
            if self._newest(newer) > self._newest(left):
                self._add_ptx(newer, changes)

        refused = sorted({number for entry in dead for number in entry.target.refused(self.cuda)})
        message = f"{self.cuda} refuses the architecture {', '.join(f'sm_{number}' for number in refused)}"
        dropped = [number for number in refused if not self.cuda.renames(number)]
        note = notice.dropped(dropped) if dropped else notice.RENAMED
        is_sure = max(entry.reach for entry in dead) is Passage.TAKEN
        raised = [entry for entry in dead if entry.word in staying and not self._is_renamed(entry)]
        if is_unwritten or any(entry.target.is_specific for entry in raised):
            return ListMend(dead[0].word, {}, message, False, is_sure)
        if not is_sure:
            return ListMend(
                dead[0].word, changes, f"{message}, if this list is meant for it", False, False, note
            )
        if any(targets.keeps_warps_in_step(self.written(entry.word)) for entry in dead):
            return ListMend(dead[0].word, changes, f"{message}, and {_IN_STEP}", False, True, note)
        if any(entry.word in self._linked_apart for entry in raised):
            return ListMend(dead[0].word, changes, f"{message}, and {_LINKED_APART}", False, True, note)
        if not is_open and all(map(self._is_dead, left)):
            return ListMend(dead[0].word, changes, f"{message}, and {_NO_PTX}", False, True, note)
        return ListMend(
            dead[0].word, changes, message, True, True, note if is_open else f"{note}. Also, {_NO_PTX}"
        )

    def _lacks_ptx(self, entries: Sequence[Entry[_Word]]) -> bool:
        return _shuts_out_new_gpus(entries) and self._for_cubins.isdisjoint(entry.flag for entry in entries)

    def _newest(self, entries: Sequence[Entry[_Word]]) -> int:
        """The highest number among them once the dead are raised, or 0."""
        numbers = (number for entry in entries for number in entry.target.numbers)
        return max(map(self.cuda.nearest, numbers), default=0)

    def _add_ptx(self, entries: Sequence[Entry[_Word]], changes: dict[_Word, str]) -> bool:
        """Gives the newest entry PTX, if the list needs it. False if that cannot be written."""
        if not self._lacks_ptx(entries):
            return True
        newest = self._newest(entries)
        gained = False
        spelled = [e for e in entries if self._newest([e]) == newest]
        for entry in spelled:
            text = changes.get(entry.flag, self.written(entry.flag))
            if gained and entry.flag == entry.word:
                continue
            new = targets.with_ptx(text, entry.target, self.cuda)
            if not new and self._is_dead(entry):
                new = targets.as_ptx_alone(text)
            if new:
                changes[entry.flag] = new
                gained = True
        return gained

    def _without_ptx(self, entries: Sequence[Entry[_Word]]) -> ListMend[_Word] | None:
        """The mend for a compilation that has no dead entry, and works only on the GPUs that it names."""
        if any(map(self._is_dead, entries)) or not self._lacks_ptx(entries):
            return None
        newest = max(entries, key=lambda entry: max(entry.target.numbers))
        changes: dict[_Word, str] = {}
        self._add_ptx([newest], changes)
        is_plain = all(entry.word == entry.flag and entry.reach is Passage.TAKEN for entry in entries)
        return ListMend(
            newest.flag, changes, _NO_PTX, is_plain and max(newest.target.numbers) < _HOPPER, False
        )


def _linked_apart(commands: Sequence[Sequence[Entry[_Word]]]) -> Iterator[_Word]:
    """The entries of device links that name other targets than their objects, and so are mended otherwise."""

    def numbers(command: Sequence[Entry[_Word]]) -> set[int]:
        return {number for entry in command for number in entry.target.numbers}

    compiled = [numbers(command) for command in commands if any(e.target.is_relocatable for e in command)]
    for command in commands:
        if any(targets_of_object != numbers(command) for targets_of_object in compiled):
            yield from (entry.word for entry in command if entry.target.is_device_link)


def _shuts_out_new_gpus(entries: Sequence[Entry[_Word]]) -> bool:
    for target in (entry.target for entry in entries):
        if (
            target.has_ptx
            or target.is_specific
            or max(target.numbers, default=_NEWEST_FAMILY) >= _NEWEST_FAMILY
        ):
            return False
    return bool(entries)
