"""The order of the fixers, wherever it matters."""

# By the language whose files they get. Each sees the project as the earlier ones left it.
PROJECT_STAGE: dict[str | None, tuple[str, ...]] = {
    # The port renames sources and rewrites their build, so all others have to see its result.
    None: ("ffi-port", "library-flags"),
    "c++": (
        *("long-pointer", "missing-helper", "std-name-clash", "thc-state-parameter"),
        *("strided-tensor", "default-stream", "device-guard"),
    ),
    "cython": (),
    "python": (
        "align-corners",
        "build-abi",
        "build-arch",
        "build-cuda-headers",
        "build-include-path",
        "build-std",
        "dead-requirement",
        "environment-pins",
        "legacy-function",
        "setup-torch-pin",
    ),
}

# In one pass over a file, the earlier of two fixes that collide is taken, and the other is worked out again
# on its result. Lines that are inserted at one place stand in the order of their fixes.
# These go ahead of the rest, which run in the order of the catalogue.
FILE_STAGE_FIRST = (
    "packaging-api",  # it has the better successor for a name of pkg_resources than removed-import
    "removed-call",  # its imports stand above those that removed-import adds
)
