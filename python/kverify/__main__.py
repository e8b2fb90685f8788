"""`python -m kverify ARGS` runs the program that the package drives."""

import os
import sys

from kverify import _program
from kverify._errors import Error

try:
    os.execv(_program.find(), ["kverify", *sys.argv[1:]])
except (Error, OSError) as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(_program.Status.INTERNAL)
