"""THC's state and helpers, where their successors differ in more than name."""
