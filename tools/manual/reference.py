"""Writes docs/reference/ from the documentation in the source. `make docs` runs it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml
from ansible.plugins.doc_fragments import constructed
from ansible_collections.accelfleet.core.plugins.doc_fragments import store
from antsibull_docs_parser import dom
from antsibull_docs_parser.md import to_md
from antsibull_docs_parser.parser import Context, parse

from tools.manual import mig_cards, problems, purposes, source
from tools.manual.source import COLLECTION, Doc

FOLDER = source.ROOT / "docs/reference"
_HEADER = "<!-- Written by `make docs` from the source. Edit that, not this page. -->"
_STORE = yaml.safe_load(store.ModuleDocFragment.DOCUMENTATION)
# Their wording is Ansible's, and changes with its version.
_CONSTRUCTED = yaml.safe_load(constructed.ModuleDocFragment.DOCUMENTATION)


def pages() -> dict[str, str]:
    """By file name."""
    blocks = {
        "README.md": _index(),
        "mig_cards.md": [mig_cards.INTRODUCTION, _table(mig_cards.HEADINGS, mig_cards.rows()), mig_cards.SLOTS],
        "problems.md": [problems.INTRODUCTION, _table(problems.HEADINGS, problems.rows())],
        "purposes.md": [purposes.INTRODUCTION, _table(purposes.HEADINGS, purposes.rows())],
        **{f"{name}_{kind}.md": _plugin(kind, name, plugin) for (kind, name), plugin in source.plugins().items()},
        **{f"{name}_role.md": _role(name, role) for name, role in source.roles().items()},
    }
    return {name: "\n\n".join([_HEADER, *filter(None, page)]) + "\n" for name, page in blocks.items()}


def _index() -> Iterator[str]:
    yield "# Reference"
    yield f"Each name starts with `{COLLECTION}.`, and `ansible-doc` shows the same text. What is not here is internal."
    yield (
        "There are also tables of [the kinds of problem](problems.md), [the MIG cards](mig_cards.md) and "
        "[each purpose's rights](purposes.md)."
    )
    yield "## Playbooks"
    yield _table(("playbook", "variables"), (_playbook(name) for name in source.playbooks()))
    yield "## Roles"
    yield (
        "Set their variables in `group_vars/`, `host_vars/` or with `-e`. A list may also be one string with commas, "
        "and a\ndictionary a string such as `{key: value}`, as a survey gives them."
    )
    yield _table(("role", "job"), (_entry("role", name, role) for name, role in source.roles().items()))
    modules, others = [], []
    for (kind, name), plugin in source.plugins().items():
        row = _entry(kind, name, plugin["doc"])
        if kind == "module":
            modules.append(row)
        else:
            others.append((*row, kind))
    yield from ("## Plugins", _table(("plugin", "job", "kind"), others))
    yield from ("## Modules", _table(("module", "job"), modules))
    yield from ("## The store's options", _text(_STORE["notes"]), _options("option", _STORE["options"]))


def _entry(kind: str, name: str, doc: Doc) -> tuple[str, str]:
    return f"[`{name}`]({name}_{kind}.md)", _text(doc["short_description"])


def _playbook(name: str) -> tuple[str, str]:
    path = source.playbooks()[name]
    named = dict.fromkeys(re.findall(rf"(?m){COLLECTION}\.(\w+)$", path.read_text()))
    roles = [f"Those of the role {_link('role', f'{COLLECTION}.{role}')}." for role in named if role in source.roles()]
    own = [f"`{variable}`: {meaning}" for variable, meaning in source.playbook_variables(path).items()]
    return f"`{name}`", "<br>".join([*own, *roles])


def _role(name: str, role: Doc) -> Iterator[str]:
    lead, *notes = _listed(role.get("description", ""))
    yield from (f"# The role `{name}`", _text(role["short_description"]) + ".", _text(lead))
    yield _options("variable", role["options"]) if role.get("options") else "It has no variables."
    yield from _section("Notes", *map(_text, notes))


def _plugin(kind: str, name: str, plugin: Doc) -> Iterator[str]:
    doc = plugin["doc"]
    options, notes = dict(doc.get("options") or {}), doc.get("notes", [])
    yield f"# The {kind if kind in ('module', 'filter', 'test') else f'{kind} plugin'} `{name}`"
    yield f"{_text(doc['short_description'])}. Since {doc['version_added']}."
    yield from map(_text, _listed(doc["description"]))
    also = ""
    if kind == "module" and name in source.fleet_group():
        options = {key: option for key, option in options.items() if key not in _STORE["options"]}
        notes = [note for note in notes if note not in _STORE["notes"]]
        also = "It takes [the store's options](README.md#the-stores-options)."
    elif options.keys() >= _CONSTRUCTED["options"].keys():
        options = {key: option for key, option in options.items() if key not in _CONSTRUCTED["options"]}
        notes = [note for note in notes if note not in _CONSTRUCTED.get("notes", ())]
        also = "It takes the options of `ansible.builtin.constructed`, such as `compose`, `groups` and `keyed_groups`."
    yield from _section("Options", _options("option", options), also)
    yield from _section("Returns", _table(("value", "type", "when", "meaning"), _return_rows(plugin.get("return"))))
    facts = [*map(_text, notes)]
    for attribute, support in sorted(doc.get("attributes", {}).items()):
        details = _text(support.get("details", ""))
        facts.append(f"{attribute.replace('_', ' ').capitalize()}: {support['support']}. {details}".strip())
    if doc.get("requirements"):
        facts.append(f"It needs {', '.join(sorted(map(_text, doc['requirements'])))}.")
    yield from _section("Notes", "\n".join(f"- {fact}" for fact in facts))
    if examples := (plugin.get("examples") or "").strip():
        yield from _section("Examples", f"```{'sh' if kind == 'callback' else 'yaml'}\n{examples}\n```")


def _section(title: str, *blocks: str) -> list[str]:
    return [f"## {title}", *blocks] if any(blocks) else []


def _options(heading: str, options: Doc) -> str:
    return _table((heading, "type", "default", "meaning"), _option_rows(options))


def _option_rows(options: Doc, parent: str = "") -> Iterator[tuple[str, ...]]:
    for name, option in sorted(options.items(), key=lambda item: not item[1].get("required")):
        meaning = [_text(option.get("description", ""))]
        for key, lead in (("choices", "Choices"), ("aliases", "Aliases")):
            if option.get(key):
                meaning.append(f"{lead}: {', '.join(map(_literal, option[key]))}.")
        if option.get("version_added"):
            meaning.append(f"Since {option['version_added']}.")
        default = "" if option.get("default") in (None, "", [], {}) else _literal(option["default"])
        yield f"`{parent}{name}`", _type(option), "required" if option.get("required") else default, " ".join(meaning)
        yield from _option_rows(option.get("suboptions") or option.get("options") or {}, f"{parent}{name}.")


def _return_rows(values: Doc | None, parent: str = "") -> Iterator[tuple[str, ...]]:
    for name, value in (values or {}).items():
        yield f"`{parent}{name}`", _type(value), _text(value.get("returned", "")), _text(value["description"])
        yield from _return_rows(value.get("contains"), f"{parent}{name}.")


def _type(field: Doc) -> str:
    return " of ".join(field[key] for key in ("type", "elements") if key in field)


def _literal(value: Any) -> str:
    return f"`{value if isinstance(value, str) and value else json.dumps(value)}`"


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]]) if lines[1:] else ""


def _listed(text: str | list[str]) -> list[str]:
    return [text] if isinstance(text, str) else text


def _text(text: str | list[str]) -> str:
    """Ansible's markup as Markdown. The parser renders code as HTML, which is hard to read in a checkout."""
    paragraphs = parse([" ".join(each.split()) for each in _listed(text)], Context(), errors="exception")
    return " ".join("".join(map(_part, paragraph)) for paragraph in paragraphs)


def _part(part: dom.AnyPart) -> str:
    match part:
        case dom.TextPart():
            return part.text.replace("*", r"\*").replace("<", r"\<")
        case dom.CodePart():
            return f"`{part.text}`"
        case dom.BoldPart():
            return f"**{part.text}**"
        case dom.OptionValuePart():
            return f"`{part.value}`"
        case dom.EnvVariablePart():
            return f"`{part.name}`"
        case dom.OptionNamePart() | dom.ReturnValuePart():
            name = f"`{part.name}`" if part.value is None else f"`{part.name}={part.value}`"
            return f"{name} of {_link(part.plugin.type, part.plugin.fqcn)}" if part.plugin else name
        case dom.ModulePart():
            return _link("module", part.fqcn)
        case dom.PluginPart():
            return _link(part.plugin.type, part.plugin.fqcn)
    return to_md([[part]])


def _link(kind: str, full_name: str) -> str:
    collection, _, name = full_name.rpartition(".")
    has_page = name in source.roles() if kind == "role" else (kind, name) in source.plugins()
    return f"[`{name}`]({name}_{kind}.md)" if collection == COLLECTION and has_page else f"`{full_name}`"


def write() -> None:
    wanted = pages()
    FOLDER.mkdir(exist_ok=True)
    for path in FOLDER.glob("*.md"):
        if path.name not in wanted:
            path.unlink()
    for name, text in wanted.items():
        (FOLDER / name).write_text(text)


if __name__ == "__main__":
    write()
