"""The manual's pages and examples, as a Markdown parser sees them."""

import re
import shlex
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from tools.manual import source
from tools.manual.source import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("roles/*/README.md"))]


@dataclass(frozen=True)
class Example:
    place: str
    text: str

    def __str__(self):
        return self.place


def name_of(page):
    return str(page.relative_to(ROOT))


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def fenced(*languages):
    return [
        Example(f"{name_of(page)}:{token.map[0] + 1}", token.content)
        for page in PAGES
        for token in tokens(page)
        if token.type == "fence" and token.info in languages
    ]


def internal_examples():
    """Those of public modules and plugins are in the reference."""
    return [
        Example(f"plugins/modules/{name.replace('.', '/')}.py", module["examples"])
        for name, module in source.everything()["module"].items()
        if ("module", name) not in source.plugins() and (module.get("examples") or "").strip()
    ]


def is_kubeconfig(document):
    return isinstance(document, dict) and "current-context" in document


def is_pod_spec(document):
    return isinstance(document, dict) and "containers" in document.get("spec", document)


def commands(text):
    """The words of each line of a shell example."""
    lines = (shlex.split(line.removeprefix("$ "), comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]


@cache
def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
