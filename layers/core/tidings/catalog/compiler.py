"""Compiles a template, adding the code that counts its work and noting what it needs from outside."""

import re
from collections.abc import Mapping, MutableMapping
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, NamedTuple

from jinja2 import BaseLoader, Environment, Template, TemplateNotFound, TemplateSyntaxError, nodes
from jinja2.visitor import NodeTransformer

from tidings.catalog import formats, limits
from tidings.catalog.sandbox import Sandbox
from tidings.channels.base import Escaper

FILES: ContextVar[Mapping[str, str]] = ContextVar("files")
"""The catalog's files that the message being rendered may load."""

_IMPLICIT_NAMES = {"loop", "caller", "varargs", "kwargs", "super", "self"}
_OWN_FILTERS = f" (besides Jinja's own, there are: {', '.join(formats.FILTERS)})"
# In minified CSS such as `@media(…){#hero{color:red}}`, the `{#` starts a rule for an id and not a comment.
_CSS_ID = re.compile(r"\{(?=#[A-Za-z_\\][^{}]{0,1000}\{(?![{%]))")
_SPACER = "\ufdef"


class Compiled(NamedTuple):
    template: Template
    names: frozenset[str]
    """The variables and fields that it uses, such as `user` and `user.name`."""
    defined: frozenset[str]
    """The variables that it sets itself."""
    files: frozenset[str]
    """The files that it loads by a fixed name."""
    optional_files: frozenset[str]
    """Those of `files` that may be absent."""
    plurals: tuple[frozenset[str], ...]
    """The forms that each use of `plural` gives."""


@lru_cache(maxsize=2048)
def compile_template(source: str, escape: Escaper | None) -> Compiled:
    """Returns the compiled template, with the names and files that it uses. Raises TemplateSyntaxError."""
    sandbox = _sandbox(escape)
    inspector = _Inspector(sandbox)
    try:
        template = sandbox.from_string(inspector.visit(parse(source)))
    except (RecursionError, SyntaxError, ValueError):
        raise TemplateSyntaxError("it nests too deeply or is too large to compile", 1) from None
    template.globals = dict(template.globals)  # Each render copies them, which is slow from Jinja's ChainMap.
    found = (inspector.used, inspector.defined, inspector.files, inspector.optional_files)
    names, defined, files, optional_files = map(frozenset, found)
    return Compiled(template, names, defined, files, optional_files, tuple(inspector.plurals))


def parse(source: str) -> nodes.Template:
    """Returns a template's syntax tree. Raises TemplateSyntaxError."""
    return _sandbox(None).parse(_CSS_ID.sub("{" + _SPACER, source.strip()))


@cache
def _sandbox(escape: Escaper | None) -> Sandbox:
    return Sandbox(escape, _Loader(escape))


class _Loader(BaseLoader):
    """Loads a file of the catalog, which escapes values as the field that loads it does."""

    def __init__(self, escape: Escaper | None) -> None:
        self.escape = escape

    def load(self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None) -> Template:
        limits.step()
        if name not in FILES.get():
            raise TemplateNotFound(name)
        return compile_template(FILES.get()[name], self.escape).template


class _Inspector(NodeTransformer):
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.used: set[str] = set()
        self.defined = _IMPLICIT_NAMES | set(sandbox.globals)
        self.files: set[str] = set()
        self.optional_files: set[str] = set()
        self.plurals: list[frozenset[str]] = []
        self.visited = 0

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        before = self.visited
        self.generic_visit(node)
        self.visited += 1
        self.note(node)
        return _metered(node, (self.visited - before) * limits.NODE_WORK)

    def note(self, node: nodes.Node) -> None:
        match node:
            case nodes.TemplateData():
                node.data = node.data.replace(_SPACER, "")
            case nodes.Const(value=str()):
                node.value = node.value.replace(_SPACER, "")
            case nodes.Name(ctx="load"):
                self.used.add(node.name)
            case nodes.Name() | nodes.Macro():
                self.defined.add(node.name)
            case nodes.Getattr(node=nodes.Name(name=owner)):
                self.used.add(f"{owner}.{node.attr}")
            case nodes.Filter() | nodes.Test():
                self.note_filter(node)
            case nodes.Include() | nodes.Extends() | nodes.Import() | nodes.FromImport():
                self.note_file(node)

    def note_filter(self, node: nodes.Filter | nodes.Test) -> None:
        known = self.sandbox.filters if isinstance(node, nodes.Filter) else self.sandbox.tests
        if node.name not in known:
            from tidings.catalog.problems import did_you_mean

            what = type(node).__name__.lower()
            hint = did_you_mean(node.name, known) or (_OWN_FILTERS if what == "filter" else "")
            raise TemplateSyntaxError(f"no {what} `{node.name}`{hint}", node.lineno)
        if node.dyn_args or node.dyn_kwargs:
            return
        if node.name == "money" and not (node.args or node.kwargs):
            raise TemplateSyntaxError("`money` needs a currency, as in money('USD')", node.lineno)
        if node.name == "plural":
            forms = frozenset(str(keyword.key) for keyword in node.kwargs)
            if node.args or not forms or not forms.issubset(formats.PLURAL_FORMS):
                words = f"`plural` takes its forms by name: {', '.join(formats.PLURAL_FORMS)}"
                raise TemplateSyntaxError(words, node.lineno)
            self.plurals.append(forms)

    def note_file(self, node: nodes.Include | nodes.Extends | nodes.Import | nodes.FromImport) -> None:
        if isinstance(node.template, nodes.Const):
            self.files.add(str(node.template.value))
            if isinstance(node, nodes.Include) and node.ignore_missing:
                self.optional_files.add(str(node.template.value))
        if isinstance(node, nodes.Import):
            self.defined.add(node.target)
        elif isinstance(node, nodes.FromImport):
            self.defined.update(name if isinstance(name, str) else name[1] for name in node.names)
        if not isinstance(node, nodes.Extends):
            # Jinja runs a file that has no context only once, so one message's values would reach the next.
            node.with_context = True


def _metered(node: nodes.Node, work: int) -> nodes.Node | list[nodes.Node]:
    """Returns the node with the code that charges for it. `work` is the cost of running its own code once."""
    match node:
        case nodes.For():
            node.iter = _through("(operand)", node.iter)
            if node.test:
                node.test = _through("(turn)", node.test, work)
            else:
                node.body.insert(0, _statement("(turn)", None, work))
        case nodes.Template() | nodes.Macro() | nodes.CallBlock() | nodes.Block():
            node.body.insert(0, _statement("(spend)", work))
        case nodes.Include() | nodes.Import() | nodes.FromImport():
            return [_statement("(nest)", 1), node, _statement("(nest)", -1)]
        case nodes.Compare():
            compare = _through("(compare)", node.expr)
            compare.args = [part for operand in node.ops for part in (nodes.Const(operand.op), operand.expr)]
            return compare
        case nodes.Concat():
            parts = nodes.List([_through("(made)", part) for part in node.nodes])
            return _through("(made)", _through("(joined)", parts))
        case nodes.FilterBlock() | nodes.AssignBlock() if node.filter:
            # Jinja takes the filter's result as markup, though the filter was given its values as plain text.
            node.filter = _through("(printed)", node.filter)
        case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load") | nodes.Getitem(arg=nodes.Slice()) | nodes.Neg():
            return _through("(made)", node)
        case nodes.Output():
            # A loop's position is the author's own text, so that it can number a list in Markdown.
            node.nodes = [_through("safe", part) if _is_position(part) else part for part in node.nodes]
    return node


def _is_position(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Getattr) and node.attr == "index" and getattr(node.node, "name", "") == "loop"


def _through(filter_name: str, node: nodes.Node, *arguments: object) -> nodes.Filter:
    return nodes.Filter(node, filter_name, list(map(nodes.Const, arguments)), [], None, None, lineno=node.lineno or 1)


def _statement(filter_name: str, value: object, *arguments: object) -> nodes.ExprStmt:
    return nodes.ExprStmt(_through(filter_name, nodes.Const(value), *arguments), lineno=1)
