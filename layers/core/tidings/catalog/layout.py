"""Finds a catalog's HTML layouts among its files, and draws the built-in one."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, Template
from markupsafe import Markup

from tidings.channels.base import Scene
from tidings.channels.html_values import escape_html

USUAL_LAYOUT = "email"


def layout_file(name: str) -> str:
    return f"layouts/{name}.html"


def files_of(scene: Scene) -> Mapping[str, str]:
    """Returns the files that a template may load. The built-in layout stands in if the catalog has no usual one."""
    return {**scene.files, layout_file(USUAL_LAYOUT): scene.layout or built_in_source()}


@cache
def built_in_source() -> str:
    return Path(__file__).with_name("layout.html").read_text(encoding="utf-8")


def draw_built_in(variables: Mapping[str, Any]) -> str:
    """Renders it outside the sandbox, which takes several times as long. It is our own, and no value can fail it."""
    return _built_in().render(variables)


@cache
def _built_in() -> Template:
    def printed(value: str | None) -> str:
        return value if isinstance(value, Markup) else escape_html(value or "")

    template = Environment(finalize=printed).from_string(built_in_source().strip())  # `printed` does the escaping.
    template.globals = {}
    return template
