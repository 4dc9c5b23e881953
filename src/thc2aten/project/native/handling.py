"""What is known of one tensor argument, once `kernel_arguments` has followed it."""

from dataclasses import dataclass, field


@dataclass
class Handling:
    """Through any views, helpers and macros."""

    members: set[str] = field(default_factory=set)  # those called on it
    elements: set[str] = field(default_factory=set)  # the types that its memory, or a copy's, is read as
    is_only_read: bool = True  # every use of it was followed, and none depends on its dtype but those reads
    goes_unseen: bool = False  # some use that was not followed may lead to its memory
    is_launched: bool = False  # its memory, or that of a contiguous copy, is handed to a kernel launch
    is_written: bool = False
    is_lost: bool = False  # it, or a pointer into it, goes where it may be written to or kept

    is_raw: bool = False  # its memory is indexed, with nothing to make sure that it is contiguous
    shapes_a_buffer: bool = False  # the same holds for a tensor that is made with its strides
    may_matter: bool = False  # its strides may reach raw memory in some other way
    is_copied: bool = False
    is_checked: bool = False
    is_refused: bool = False  # a check throws if it is not contiguous
    must_be_contiguous: bool = False  # every call comes to such a check
    is_copied_too_late: bool = False  # a helper refuses it, just before it is made contiguous
    has_own_layout: bool = False  # the code tests its strides, or expects another layout
    sizes: set[int] = field(default_factory=set)  # the dimensions that are asked for by number
    strides: set[int | None] = field(default_factory=set)  # those that are computed with; None for any
    idle_strides: set[int | None] = field(default_factory=set)  # those that are asked for, and never used

    @property
    def may_be_raw(self) -> bool:
        return self.is_raw or self.shapes_a_buffer or self.may_matter

    @property
    def follows_strides(self) -> bool:
        """Whether the stride of each dimension that the code knows of is used."""
        if None in self.strides:
            return True
        last = max(filter(None, self.sizes | self.strides | self.idle_strides), default=0)
        return self.strides.issuperset(range(last + 1))
