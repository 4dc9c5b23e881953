"""What the summary says of the GPUs that a build no longer serves."""

from collections.abc import Sequence

from thc2aten.project.known.toolkit import toolkit_for

# Each family starts at its number, and ends where the next one starts.
_FAMILIES = {
    0: "Fermi and older",
    30: "early Kepler (GTX 680, K10)",
    35: "Kepler (K40, K80)",
    50: "Maxwell (GTX 900, M40)",
    60: "Pascal (GTX 10, P100)",
    70: "Volta (V100, Titan V)",
    75: "Turing (RTX 20, T4)",
}
RENAMED = "Jetson Thor's sm_101 is sm_110 from CUDA 13 on"


def dropped(refused: Sequence[int]) -> str:
    sentences = [f"GPUs dropped: {', '.join(dict.fromkeys(map(_family, refused)))}"]
    kept_by: dict[str, dict[str, None]] = {}
    for number in refused:
        if release := toolkit_for(number):
            kept_by.setdefault(release, {})[_family(number).partition(" (")[0]] = None
    for release, families in kept_by.items():
        sentences.append(f"To keep {' and '.join(families)}, undo this and migrate with --cuda {release}")
    return ". ".join(sentences)


def _family(number: int) -> str:
    return _FAMILIES[max(first for first in _FAMILIES if first <= number)]
