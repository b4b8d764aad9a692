"""The process that runs a command."""

import atexit
import gc


def run() -> None:
    # Imports make no garbage, and at exit none matters: looking for it took an eighth of a search's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from akasha_session.cli import main

    main(prog_name="akasha-session")


if __name__ == "__main__":
    run()
