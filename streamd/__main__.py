"""The program's entry. Loading the commands takes a moment, in which a signal must not kill the daemon."""

import sys

from streamd.system import early_signals


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        early_signals.catch()
    from streamd import cli

    cli.main()


if __name__ == "__main__":
    main()
