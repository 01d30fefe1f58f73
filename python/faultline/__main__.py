"""`python -m faultline`, and the command `faultline` of a wheel."""

import os
import signal
import sys

from faultline.program import find_program


def main() -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python has set aside
        signal.signal(number, signal.SIG_DFL)
    os.execv(find_program(), ["faultline", *sys.argv[1:]])


if __name__ == "__main__":
    main()
