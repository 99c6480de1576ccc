import os
import secrets


def save(path, text, mode=0o600):
    """Replace a file in one step, so that neither a reader nor a power cut finds half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
    partial.chmod(mode)
    partial.replace(path)
    return path


def lasting_password(path):
    if not path.exists():
        save(path, secrets.token_hex(16) + "\n")
    return path.read_text().strip()
