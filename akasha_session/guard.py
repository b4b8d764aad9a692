"""Keep a plugin's failures to itself. Pluggy alone would skip the other plugins and raise into the host."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

import pluggy

from akasha_hookspecs import SessionEvent
from akasha_session.signals import Signals

Function = Callable[..., Any]
Report = Callable[[Exception, Any], None]


class GuardedPlugin:
    """Stand in for a plugin on any manager. Its hooks never raise, and skip an empty session id."""

    def __init__(self, plugin: object, manager: pluggy.PluginManager, signals: Signals) -> None:
        self.name: str = getattr(plugin, "__name__", type(plugin).__name__)
        for attribute in dir(plugin):
            if (options := manager.parse_hookimpl_opts(plugin, attribute)) is None:
                continue
            function = getattr(plugin, attribute)
            if inspect.iscoroutinefunction(function):
                raise TypeError(f"{self.name}.{attribute} is async, but hooks are called synchronously")
            guard = _guard_wrapper if options.get("wrapper") or options.get("hookwrapper") else _guard
            report = functools.partial(_report, signals, f"{self.name}.{attribute}")
            setattr(self, attribute, functools.wraps(function)(guard(function, report)))


def _report(signals: Signals, source: str, error: Exception, event: object) -> None:
    signals.report_failure(
        source, error, str(getattr(event, "session", "")), str(getattr(event, "scope", ""))
    )


def _guard(function: Function, report: Report) -> Function:
    # No hook has more than one argument.
    def guarded(argument: Any = None) -> Any:
        try:
            if isinstance(argument, SessionEvent):
                if not argument.session:
                    return None
                if not (isinstance(argument.session, str) and isinstance(argument.scope, str)):
                    raise TypeError(
                        f"session {argument.session!r} and scope {argument.scope!r} must be strings"
                    )
            return function() if argument is None else function(argument)
        except Exception as error:
            report(error, argument)
            return None

    return guarded


def _guard_wrapper(function: Function, report: Report) -> Function:
    def guarded(*arguments: Any) -> Generator[None, Any, Any]:
        event = arguments[0] if arguments else None
        try:
            wrapper = function(*arguments)
            next(wrapper)
        except Exception as error:
            report(error, event)
            return (yield)
        outcome = yield
        try:
            wrapper.send(outcome)
        except StopIteration as stop:
            return stop.value
        except Exception as error:
            report(error, event)
        return outcome

    return guarded
