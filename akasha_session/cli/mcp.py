"""The `mcp` command."""

import click

from akasha_session.cli.common import Options, command
from akasha_session.errors import InvalidInput, MissingExtra
from akasha_session.tools import offered


@command
@click.option("--scope", help="Serve this scope of the journal. [default: the DSH and linked homes]")
@click.option("--tools", default="lean", show_default=True, help='Or "all", or names between commas.')
def mcp(options: Options, scope: str | None, tools: str) -> None:
    """Serve the memory tools to an MCP client, on stdio."""
    if scope is not None and not scope.strip():
        raise InvalidInput("--scope is empty: name a scope, or leave it out to serve the DSH home")
    with options.memory(catch_up=False) as memory:
        try:
            from akasha_session.servers.mcp_server import serve
        except ImportError as error:
            raise MissingExtra("the MCP server", error) from error
        serve(memory.scoped(scope or memory.shared_scope), offered(tools))
