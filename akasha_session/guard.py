"""Keep a plugin's failures to itself. Pluggy alone would skip the other plugins and raise into the host."""

import difflib
import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

import pluggy

from akasha_hookspecs import Cancel, Refuse, SessionEvent, specs
from akasha_session.extensions import EXTENSION_HOOKS
from akasha_session.names import name_of
from akasha_session.signals import Signals

Function = Callable[..., Any]
Report = Callable[[Exception, Any], None]

#: What a host acts on. It must be able to trust their fields.
_ANSWERS = {"akasha_stream_chunk": Cancel, "akasha_tool_call": Refuse, "akasha_tool_result": Cancel}


class GuardedPlugin:
    """Stand in for a plugin on any manager. Its hooks never raise, and skip an empty session id."""

    def __init__(self, plugin: object, manager: pluggy.PluginManager, signals: Signals) -> None:
        self.name: str = getattr(plugin, "__name__", type(plugin).__name__)
        #: The functions that look like hooks and will never be called, each with the reason.
        self.mistakes: list[tuple[str, Exception]] = []
        for attribute in dir(plugin):
            options = manager.parse_hookimpl_opts(plugin, attribute)
            if mistake := _mistake(attribute, options, plugin):
                self.mistakes.append((f"{self.name}.{attribute}", LookupError(mistake)))
            if options is None:
                continue
            function = getattr(plugin, attribute)
            if inspect.iscoroutinefunction(function):
                raise TypeError(f"{self.name}.{attribute} is async, but hooks are called synchronously")
            report = functools.partial(_report, signals, f"{self.name}.{attribute}")
            if options.get("wrapper") or options.get("hookwrapper"):
                guarded = _guard_wrapper(function, report)
            else:
                guarded = _guard(function, report, _ANSWERS.get(options.get("specname") or attribute, object))
            setattr(self, attribute, functools.wraps(function)(guarded))


def _mistake(attribute: str, options: pluggy.HookimplOpts | None, plugin: object) -> str:
    hooks = [name for name in vars(specs) if name.startswith("akasha_")]
    if options is None:
        is_unmarked = (
            attribute in hooks and attribute not in EXTENSION_HOOKS and callable(getattr(plugin, attribute))
        )
        return "it is not marked with @hookimpl, and will never be called" if is_unmarked else ""
    if (name := options.get("specname") or attribute) in hooks or options.get("optionalhook"):
        return ""
    return f"there is no hook {name}; did you mean {difflib.get_close_matches(name, hooks, 1, 0)[0]}?"


def _report(signals: Signals, source: str, error: Exception, event: object) -> None:
    signals.report_failure(
        source, error, str(getattr(event, "session", "")), str(getattr(event, "scope", ""))
    )


def _guard(function: Function, report: Report, expected: type) -> Function:
    # No hook has more than one argument.
    def guarded(argument: Any = None) -> Any:
        try:
            if isinstance(argument, SessionEvent):
                if type(argument.session) is not str or type(argument.scope) is not str:
                    _spell_names(argument)
                if not argument.session:
                    return None
            answer = function() if argument is None else function(argument)
            if answer is None or isinstance(answer, expected):
                return answer
            raise TypeError(f"it must return a {expected.__name__} or None, not {type(answer).__name__}")
        except Exception as error:
            report(error, argument)
            return None

    return guarded


def _spell_names(event: SessionEvent) -> None:
    event.session = "" if event.session is None else name_of("session", event.session)
    event.scope = name_of("scope", event.scope)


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
