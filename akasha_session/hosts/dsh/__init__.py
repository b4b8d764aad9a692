"""DeepSeek Harness: a JavaScript plugin that relays to a Python sidecar, and the means to wire it in."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from akasha_session.hosts.dsh.wiring import bundle, install, patch_file, uninstall

__all__ = ["bundle", "install", "patch_file", "uninstall"]


def __getattr__(name: str) -> object:
    # Loaded on first use, since DSH waits for the sidecar's imports.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.wiring"), name)
