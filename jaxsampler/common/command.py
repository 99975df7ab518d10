"""Run a command so that a user's mistake ends in one message, not a traceback."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

import typer

from .errors import InputError

BAD_INPUT = 2


def run(app: typer.Typer, args: Sequence[str] | None = None) -> None:
    """Run `app` on `args` (by default the command line) and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not end a long run in a traceback.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Python's last searches for garbage would visit all that JAX and pandas imported.
    atexit.register(gc.freeze)
    try:
        app(args=args)
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    else:
        return
    print(f"Error: {message}", file=sys.stderr)
    raise SystemExit(BAD_INPUT)
