"""The `akasha-session` command. Each subcommand's module loads only when it is run."""

import io
import keyword
import sys
from importlib import import_module

import click

#: Each command, and the module that defines it under the same name.
COMMANDS = {
    "briefing": "handoff",
    "bundle": "installing",
    "check": "history",
    "demo": "demo",
    "density": "watching",
    "doctor": "installing",
    "exclude": "linking",
    "export": "transfer",
    "facts": "handoff",
    "file-history": "past",
    "fixes": "past",
    "forget": "indexing",
    "handoff": "handoff",
    "import": "transfer",
    "include": "linking",
    "index": "indexing",
    "install": "installing",
    "land": "landing",
    "link": "linking",
    "loopwatch": "watching",
    "mcp": "mcp",
    "publish": "landing",
    "read": "reading",
    "recall": "history",
    "replay": "replay",
    "scan": "watching",
    "search": "search",
    "serve": "serve",
    "sessions": "reading",
    "stats": "indexing",
    "surface": "history",
    "tail": "handoff",
    "transcript": "history",
    "tree": "reading",
    "uninstall": "installing",
    "unlink": "linking",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"{__name__}.{COMMANDS[cmd_name]}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Give each command's first sentence whole, where click would cut it off at the margin."""
        commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        with formatter.section("Commands"):
            formatter.write_dl(
                [(name, each.get_short_help_str(sys.maxsize)) for name, each in commands.items() if each]
            )


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="akasha-session")
def main() -> None:
    """Search, inspect and hand over agent sessions.

    New here? Run `demo` to see what it does, and `install` to add it to your hosts.
    """
    # A pipe on Windows would otherwise get a code page that cannot hold most sessions.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
