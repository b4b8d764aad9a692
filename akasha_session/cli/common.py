"""What every command shares: four options, error handling, and a caught-up `Memory`."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from akasha_session.cli.output import print_json, warn
from akasha_session.display import printable
from akasha_session.errors import AkashaError, InvalidInput, StoreError

if TYPE_CHECKING:
    from akasha_session.index.report import IndexReport, Progress
    from akasha_session.memory import Memory

_PROGRESS_FROM_BYTES = 4 << 20


class Options(NamedTuple):
    """The options that every command takes."""

    json: bool
    data_dir: str | None
    home: str | None
    store: str | None = None

    @contextmanager
    def memory(
        self, scope: str | None = None, *, catch_up: bool = True, embedder: str | None = None
    ) -> Iterator["Memory"]:
        """Open the index, by default brought up to date first."""
        from akasha_session.memory import Memory

        with Memory(self.data_dir, self.home, embedder=embedder) as memory:
            if catch_up:
                try:
                    index_with_progress(memory)
                except StoreError as error:  # on a full or read-only disk, the index may still be readable
                    warn(f"the index may be out of date: {error}")
            yield memory if scope is None else memory.scoped(scope)


def command(function: Callable[..., None]) -> click.Command:
    """Make a subcommand of a function that takes `Options` first. Put this above its own options."""

    @functools.wraps(function)
    def run(
        as_json: bool, data_dir: str | None, home: str | None, store: str | None, **arguments: Any
    ) -> None:
        try:
            with _store_chosen(store):
                function(Options(as_json, data_dir, home, store), **arguments)
        except BrokenPipeError:
            raise
        except (AkashaError, OSError) as error:
            if as_json:
                print_json({"ok": False, "error": str(error)})
            click.echo(f"Error: {printable(str(error))}", err=True)
            sys.exit(2 if isinstance(error, InvalidInput) else 1)

    subcommand = click.command(function.__name__.rstrip("_").replace("_", "-"))(run)
    subcommand.params += [
        click.Option(["--json", "as_json"], is_flag=True, help="Print JSON."),
        click.Option(["--data-dir"], metavar="DIR", help="Our data. [default: AKASHA_DIR, else ~/.akasha]"),
        click.Option(["--home"], metavar="DIR", help="The DSH home. [default: DSH_HOME, else ~/.dsh]"),
        click.Option(
            ["--store"], metavar="URL", help="A postgresql:// URL. [default: AKASHA_STORE, else sqlite]"
        ),
    ]
    return subcommand


@contextmanager
def _store_chosen(store: str | None) -> Iterator[None]:
    """Let `--store` stand for AKASHA_STORE, so that it holds wherever a command opens a `Memory`."""
    before = os.environ.get("AKASHA_STORE", "")
    os.environ["AKASHA_STORE"] = store or before
    try:
        yield
    finally:
        os.environ["AKASHA_STORE"] = before


scope_option = click.option("--scope", help="See only this scope.")
project_option = click.option(
    "-p", "--project", help="Only this project: its folder's name, or a path such as `.`."
)
archived_option = click.option(
    "--archived/--active", default=None, help="Only archived sessions, or only the others."
)


def warn_if_no_logs(memory: "Memory") -> None:
    """Point out a DSH home that holds no log, if nothing else is read either."""
    from akasha_session.sources.dsh.layout import logs_under

    if (dsh := memory.dsh) and not (
        memory.totals().sessions or memory.links().homes or logs_under(dsh.sessions)
    ):
        warn(
            f"found no session logs in {dsh.sessions}; name another DSH home with --home,"
            " or run `akasha-session link claude-code` or `link codex`"
        )


def index_with_progress(memory: "Memory", *, vectors: bool = False) -> "IndexReport":
    """Index, with a bar on a terminal when there is much to do, and pass on warnings."""
    with ExitStack() as stack:
        bar = None

        def show(progress: "Progress") -> None:
            nonlocal bar
            if progress.total >= _PROGRESS_FROM_BYTES:
                if bar is None:
                    bar = click.progressbar(length=progress.total, label="Indexing", file=sys.stderr)
                    stack.enter_context(bar)
                bar.update(progress.done - bar.pos)

        report = memory.index(progress=show, vectors=vectors)
        if bar is not None and bar.length:
            bar.update(bar.length - bar.pos)
    for message in report.warnings + report.errors:
        warn(message)
    return report
