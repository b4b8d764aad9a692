"""Write api.md from the docstrings: python docs/make_api.py

The source is parsed and never imported, so no extra is needed.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[1]
PAGE = CHECKOUT / "docs" / "api.md"
WIDTH = 100

INTRODUCTION = """\
# API reference

This page lists the public names. It is made from their docstrings by `python docs/make_api.py`. To get
started, read [Embedding](embedding.md) for `Akasha`, and [Search](search.md) and [Reading](reading.md) for
`Memory`. Short names in signatures, such as `Name` and `Moment`, are spelled out under [Types](#types)."""

#: Each section's names, by the module that users import them from. "*" is all that the module defines.
#: The section with none has the classes that the others return.
SECTIONS = {
    "Memory": {"akasha_session": "Memory"},
    "In a harness": {
        "akasha_session": "Akasha Settings",
        "akasha_session.hosts.conversation": "Conversation Run",
        "akasha_session.hosts.notes": "MessageForm",
        "akasha_session.signals": "Signals",
    },
    "Adapters": {
        "akasha_session.hosts.pydantic_ai": "AkashaCapability",
        "akasha_session.hosts.openai_agents": "AkashaRunner",
        "akasha_session.hosts.langchain": "AkashaMiddleware",
        "akasha_session.hosts.clients": "wrap tools_for run_tool run_tool_async",
        "akasha_session.hosts.dsh": "install uninstall bundle patch_file",
    },
    "Tools and servers": {
        "akasha_session.tools": "Tool offered call_tool",
        "akasha_session.hosts.mcp_bridge": "McpBridge BridgedTool render_text BridgeError",
        "akasha_session.servers.http": "HttpApp",
    },
    "Loop detectors": {"akasha_session": "LoopDetector ToolLoopDetector LoopHit"},
    "Redaction": {"akasha_session.redaction": "redact redact_value secret_kinds"},
    "Handoff and landing": {
        "akasha_session.work.sheet": "make_prompt",
        "akasha_session.landing.land": "land",
        "akasha_session.landing.publish": "publish",
    },
    "Testing": {"akasha_session.testing": "StubHost FakeClock"},
    "Errors": {"akasha_session": "AkashaError InvalidInput NotFound StoreError LoopCancelled MissingExtra"},
    "Results": {},
    "Hooks": {"akasha_hookspecs.specs": "*"},
    "Events in a hook": {"akasha_hookspecs.events": "*"},
    "Sources": {"akasha_hookspecs.sources": "*", "akasha_session.sources.lines": "LineSource"},
    "Embedders": {"akasha_hookspecs.embedders": "*"},
    "Events in a log": {"akasha_hookspecs.history": "*"},
}
#: Members that only other parts of the package use.
INTERNAL = {
    "Memory": "past dsh store",
    "IndexReport": "add",
    "LoopDetector": "shrink",
    "ToolLoopDetector": "repeats is_stuck_on",
    "Run": "guard keeps_unfinished fetch_reminder restart accepts raise_if_cancelled offers lacks_result",
    "Settings": "of keeps_apart reminder_wait",
    "Signals": "report_failure",
    "LineSource": "read_part",
}
#: Classes that a public field holds, and that are not public themselves.
UNLISTED = {"GuardedPlugin", "PostgresAddress"}
#: Bases whose fields are listed with the class that extends them.
HIDDEN_BASES = {"Merge"}
#: Classes that users are given, and do not make.
MADE_BY_US = {"Conversation", "Run", "Signals", "MissingExtra"}

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Definition(NamedTuple):
    module: str
    node: ast.ClassDef | Function


@cache
def source(module: str) -> str:
    root = CHECKOUT / "hookspecs" if module.startswith("akasha_hookspecs") else CHECKOUT
    path = root.joinpath(*module.split("."))
    return (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8")


@cache
def syntax(module: str) -> ast.Module:
    return ast.parse(source(module))


def defined_in(module: str) -> list[Definition]:
    nodes = (node for node in syntax(module).body if isinstance(node, ast.ClassDef | Function))
    return [Definition(module, node) for node in nodes if not node.name.startswith("_")]


def brings(node: ast.AST, name: str) -> bool:
    """Tell whether a statement imports a name from one of our modules."""
    is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("akasha_")
    return is_ours and name in (each.name for each in node.names)


@cache
def find(module: str, name: str) -> Definition | None:
    """Find the class or function that a name means in a module, if it is one of ours."""
    for definition in defined_in(module):
        if definition.node.name == name:
            return definition
    for node in ast.walk(syntax(module)):
        if brings(node, name) and node.module != module:
            return find(node.module, name)
    return None


def alias(module: str, name: str) -> str | None:
    """Spell out the type that a name stands for in a module, if it is an alias of ours."""
    for node in ast.walk(syntax(module)):
        if isinstance(node, ast.Assign | ast.AnnAssign) and re.match(
            rf"{name}(: TypeAlias)? =", ast.unparse(node)
        ):
            is_type = not isinstance(node.value, ast.Call)  # as a `TypeVar` is
            return field_lines(f"{name} = {type_of(node.value)}", "", comment(module, node)) * is_type
        if brings(node, name) and node.module != module:
            return alias(node.module, name)
    return None


def listed(module: str, names: str) -> list[Definition]:
    if names == "*":
        return defined_in(module)
    if missing := [name for name in names.split() if not find(module, name)]:
        raise LookupError(f"{module} has no {missing[0]}")
    return [find(module, name) for name in names.split()]


def type_of(annotation: ast.expr) -> str:
    return (
        annotation.value
        if isinstance(annotation, ast.Constant) and annotation.value
        else ast.unparse(annotation)
    )


def is_public(owner: ast.ClassDef, name: str) -> bool:
    return not name.startswith("_") and name not in INTERNAL.get(owner.name, "").split()


def is_property(function: Function) -> bool:
    return any(ast.unparse(decorator).endswith("property") for decorator in function.decorator_list)


def methods(owner: ast.ClassDef) -> list[Function]:
    """List the public methods. One with no docstring is a framework's own, which that calls."""
    functions = (node for node in owner.body if isinstance(node, Function) and not is_property(node))
    return [node for node in functions if is_public(owner, node.name) and ast.get_docstring(node)]


def constructor(definition: Definition) -> Function | None:
    for node in definition.node.body:
        if isinstance(node, Function) and node.name == "__init__":
            return node
    bases = (find(definition.module, ast.unparse(base)) for base in definition.node.bases)
    return next((found for base in bases if base and (found := constructor(base))), None)


def comment(module: str, node: ast.stmt) -> str:
    """Give the `#:` comment above a statement, or the one at the end of its line."""
    lines = source(module).split("\n")
    earlier = (line.strip() for line in reversed(lines[: node.lineno - 1]))
    above = [line[3:] for line in takewhile(lambda line: line.startswith("#: "), earlier)]
    return " ".join(reversed(above)) or lines[node.lineno - 1].partition("  # ")[2]


def default_of(value: ast.expr | None) -> str:
    """Spell a field's default, if it is a literal that no converter replaces."""
    if isinstance(value, ast.Call):
        keywords = {keyword.arg: keyword.value for keyword in value.keywords}
        value = None if "converter" in keywords else keywords.get("default")
    return f" = {ast.unparse(value)}" if isinstance(value, ast.Constant | ast.Tuple) else ""


def fields(module: str, owner: ast.ClassDef) -> Iterator[tuple[str, str, str]]:
    """Yield the name, the type with any default, and the comment of each field and property."""
    for node in owner.body:
        if isinstance(node, ast.AnnAssign):
            yield node.target.id, type_of(node.annotation) + default_of(node.value), comment(module, node)
        elif isinstance(node, Function) and is_property(node):
            yield node.name, type_of(node.returns), " ".join((ast.get_docstring(node) or "").split())
        elif isinstance(node, ast.Assign) and (note := comment(module, node)):
            yield ast.unparse(node.targets[0]), "", note
        elif isinstance(node, Function) and node.name == "__init__":
            for statement in node.body:
                attribute = re.match(r"self\.(\w+)(?:: (.*?))? = ", ast.unparse(statement))
                if attribute and source(module).split("\n")[statement.lineno - 2].strip().startswith("#: "):
                    yield attribute[1], attribute[2] or "", comment(module, statement)


def own_and_hidden_fields(definition: Definition) -> Iterator[tuple[str, str, str]]:
    """Yield a class's fields, after those of the bases that have no entry of their own."""
    for base in map(ast.unparse, definition.node.bases):
        if base in HIDDEN_BASES:
            yield from fields(*find(definition.module, base))
    yield from fields(*definition)


def returned(definition: Definition) -> Iterator[Definition]:
    """Yield the classes of ours that a function returns, or that a class holds or returns."""
    module, node = definition
    if isinstance(node, ast.ClassDef):
        types = [type_of(method.returns) for method in methods(node)]
        types += [kind for name, kind, _ in fields(module, node) if is_public(node, name)]
    else:
        types = [type_of(node.returns)]
    yield from filter(None, (find(module, name) for name in re.findall(r"\b[A-Z]\w+", " ".join(types))))


def signature(name: str, function: Function, *, returns: bool = True) -> str:
    def parameter(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> str:
        text = f"{stars}{argument.arg}: {type_of(argument.annotation)}"
        return f"{text} = {ast.unparse(default)}" if default else text

    given = function.args
    positional = [each for each in given.posonlyargs + given.args if each.arg not in ("self", "cls")]
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    parts = list(map(parameter, positional, defaults))
    parts += [parameter(given.vararg, stars="*")] if given.vararg else ["*"] * bool(given.kwonlyargs)
    parts += map(parameter, given.kwonlyargs, given.kw_defaults)
    parts += [parameter(given.kwarg, stars="**")] if given.kwarg else []
    start = f"{'async ' * isinstance(function, ast.AsyncFunctionDef)}{name}("
    end = f") -> {type_of(function.returns)}" if returns else ")"
    if len(line := start + ", ".join(parts) + end) > WIDTH:
        line = f"{start}\n    " + ",\n    ".join(parts) + f",\n{end}"
    return code(line)


def field_lines(name: str, kind: str, note: str) -> str:
    line = f"{name}: {kind}" if kind else name
    if len(beside := f"{line}  # {note}" if note else line) <= WIDTH:
        return beside
    return f"# {note}\n{line}"


def code(text: str) -> str:
    return f"```python\n{text}\n```"


def describe(definition: Definition, home: str) -> Iterator[str]:
    """Yield the paragraphs on one name. `home` is the module to import it from, if users do."""
    module, node = definition
    if not (docstring := ast.get_docstring(node)):
        raise ValueError(f"{module}.{node.name} is public, and has no docstring")
    yield f"### `{node.name}`"
    if not isinstance(node, ast.ClassDef):
        yield from (signature(node.name, node), docstring, f"In `{home}`.")
        return
    if home and node.name not in MADE_BY_US and (init := constructor(definition)):
        yield signature(node.name, init, returns=False)
    yield docstring
    bases = [ast.unparse(base) for base in node.bases]
    kinds = [
        f"`{base}`"
        for base in bases
        if base.endswith("Error") or base in (d.node.name for d in defined_in(module))
    ]
    if origin := " ".join([f"In `{home}`."] * bool(home) + [f"Extends {' and '.join(kinds)}."] * bool(kinds)):
        yield origin
    if rows := [row for row in own_and_hidden_fields(definition) if is_public(node, row[0])]:
        yield code("\n".join(field_lines(*row) for row in rows))
    for method in methods(node):
        yield from (
            f"#### `{node.name}.{method.name}`",
            signature(method.name, method),
            ast.get_docstring(method),
        )


def page() -> str:
    sections = {
        title: {each: module for module, names in modules.items() for each in listed(module, names)}
        for title, modules in SECTIONS.items()
    }
    known = [definition for section in sections.values() for definition in section]
    for definition in known:  # it grows meanwhile
        for result in returned(definition):
            if result not in known and result.node.name not in UNLISTED:
                known.append(result)
                is_exported = find("akasha_session", result.node.name) == result
                sections["Results"][result] = "akasha_session" * is_exported
    contents = (f"[{title}](#{title.lower().replace(' ', '-')})" for title in [*sections, "Types"])
    paragraphs, aliases = [INTRODUCTION, "\n".join(f"- {entry}" for entry in contents)], {}
    for title, section in sections.items():
        paragraphs.append(f"## {title}")
        for definition, home in section.items():
            is_exported = find("akasha_hookspecs", definition.node.name) == definition
            paragraphs += (entry := list(describe(definition, "akasha_hookspecs" if is_exported else home)))
            names = set(re.findall(r"\b[A-Z][a-z]\w+", " ".join(part for part in entry if part[:3] == "```")))
            aliases |= {name: spelled for name in names if (spelled := alias(definition.module, name))}
    paragraphs += "## Types", code("\n".join(aliases[name] for name in sorted(aliases)))
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
