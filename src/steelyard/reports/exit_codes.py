"""What a command exits with."""

PASSED = 0
FAILED = 1
NO_VERDICT = 3
INTERRUPTED = 130
