"""Exits with 0 if the expression in the first argument is true of the attempt on stdin."""

import json
import re
import sys

# The status by which a shell says that it could not run something.
CANNOT_RUN = 126

names = {"re": re, **json.loads(sys.stdin.buffer.read())}
try:
    holds = bool(eval(sys.argv[1], names))
except (SyntaxError, NameError) as error:
    print(f"the expression is invalid: {error}")
    sys.exit(CANNOT_RUN)
except Exception as error:  # noqa: BLE001 - whatever it raises, the check fails
    print(f"the expression raised {error!r}")
    sys.exit(1)
sys.exit(0 if holds else 1)
