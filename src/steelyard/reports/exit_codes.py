"""What the `steelyard` command exits with."""

OK = 0
"""The gate passed, or there was none and all went well."""
FAILED = 1
"""A gate or a budget failed."""
REFUSED = 2
"""Bad arguments, files or configuration. Nothing was run."""
NO_VERDICT = 3
"""An inconclusive gate, or work that errors left undone."""
INTERRUPTED = 130
BROKEN_PIPE = 141
