"""Values that stand for something else: ciphertext, and what a YAML tag would have replaced. None is ever shown."""

from __future__ import annotations

import re
from typing import Any

from .._base.names import shown

# Each form goes on to its data, so that a text that only speaks of one is not taken for it.
_FORMS = {
    "Ansible Vault": r"\$ANSIBLE_VAULT;\d\.\d;AES",
    "SOPS": r"ENC\[AES256_GCM,data:",
    "eyaml": r"ENC\[(?:PKCS7|GPG),\s*[A-Za-z0-9+/]",
    "age": r"-----BEGIN AGE ENCRYPTED FILE-----\s|age-encryption\.org/v1\n-> ",
    "PGP": r"-----BEGIN PGP MESSAGE-----\s",
    "git-crypt": r"\0GITCRYPT\0",
}
_CIPHERTEXT = re.compile("|".join(_FORMS.values()))
_STARTS = re.compile(rf"\s*(?:{_CIPHERTEXT.pattern})")


class Tagged(str):
    """In place of a value whose tag, such as !vault or !env, asks for more than we do. Its text is the tag."""

    __slots__ = ()


def encrypted_with(text: str, *, as_a_whole: bool = False) -> str | None:
    found = _STARTS.match(text) if as_a_whole else _CIPHERTEXT.search(text)
    return found and next(tool for tool, form in _FORMS.items() if re.search(form, found[0]))


def problem_of(value: Any) -> str | None:
    """A phrase that follows the value's name."""
    if type(value) is Tagged and value not in ("!vault", "!vault-encrypted"):
        return f"has the tag {shown(value)}, which is not read. Put in the value itself."
    tool = "Ansible Vault" if type(value) is Tagged else isinstance(value, str) and encrypted_with(value)
    return f"is encrypted with {tool}. Decrypt it first." if tool else None


def first_problem(data: Any) -> str | None:
    """With the path of the value, at any depth. A file that SOPS encrypted would have one for each value."""
    if not (found := _first_problem(data)):
        return None
    *path, problem = found
    return f"{shown('.'.join(path)) if path else 'the document'} {problem}"


def _first_problem(data: Any) -> list[str] | None:
    """The keys that lead to it, then the problem."""
    if not isinstance(data, dict | list):
        return [problem] if (problem := problem_of(data)) else None
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        # This runs for every value of an inventory, nearly all of them plain texts.
        if (type(value) is not str or _CIPHERTEXT.search(value)) and (found := _first_problem(value)):
            return [str(key), *found]
    return None
