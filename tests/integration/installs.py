"""The collection, installed outside the checkout in each of the three ways."""

import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent


def install(way, folder):
    """Returns the environment in which Ansible prefers that copy, and the copy's path."""
    source, target = folder / "source", folder / "installed"
    files = _run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).splitlines()
    for name in files:
        if (CHECKOUT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, source / name, follow_symlinks=False)
    WAYS[way](source, target)
    return {"ANSIBLE_COLLECTIONS_PATH": str(target)}, target / "ansible_collections/accelfleet/core"


def _wheel(source, target):
    # By way of the sdist, which must therefore be whole too.
    _run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    _pip(target, *source.glob("dist/*.whl"))


def _git(source, target):
    _run("git", "init", cwd=source)
    _run("git", "add", "--all", cwd=source)
    _run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "test", cwd=source)
    _pip(target, f"git+{source.as_uri()}")


def _galaxy(source, target):
    _run(PROGRAMS / "ansible-galaxy", "collection", "build", cwd=source)
    tarball = next(source.glob("*.tar.gz"))
    _run(PROGRAMS / "ansible-galaxy", "collection", "install", "--no-deps", "--force", "-p", target, tarball, cwd="/")


def _pip(target, requirement):
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    _run(sys.executable, "-m", "pip", "install", *offline, "--target", target, requirement, cwd="/")


def _run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


WAYS = {"wheel": _wheel, "git": _git, "galaxy": _galaxy}
