"""Real programs from conda-forge, cached in the user's home. Nothing here needs root."""

import asyncio
import shutil
import subprocess
import tarfile
from pathlib import Path

from ansible.release import __version__ as core_version

from tests.lab.machine import LabError, able_to_download, recipe_key, sole_builder, write

CACHE = Path.home() / ".cache/accelfleet-lab"
CORE_TAKES_PYTHON38 = int(core_version.split(".")[1]) < 20
KUBERNETES_VERSION = "1.34.3"
HELM_VERSION = "3.19.0"
KUBERNETES = (
    f"kubernetes-server =={KUBERNETES_VERSION}",
    f"kubernetes-node =={KUBERNETES_VERSION}",
    f"kubernetes-client =={KUBERNETES_VERSION}",
    f"kubernetes-helm =={HELM_VERSION}",
    "etcd ==3.4.16",
)
OLD_KUBERNETES_VERSION = "1.33.4"
OLD_KUBERNETES = (f"kubernetes-server =={OLD_KUBERNETES_VERSION}", f"kubernetes-node =={OLD_KUBERNETES_VERSION}")
COREDNS = ("coredns ==1.8.4",)


def binary(name):
    """The path of helm, kubectl, etcd, kubelet or one of the kube servers."""
    path = _environment(KUBERNETES) / "bin" / name
    if not path.exists():
        raise LabError(f"The lab has no program called {name}.")
    return path


def provide_release(version):
    """Put the programs of a K3s release where hosts find them: those of 1.33 up to that minor, else of 1.34.

    The kubelet and the API server refuse to report another number than their own, so their copies get the release's.
    That works for numbers of one length. A release such as v1.34.10 can be downloaded, but not started.
    """
    number = version.partition("+")[0]
    old = int(number.split(".")[1]) <= 33
    specs, built = (OLD_KUBERNETES, f"v{OLD_KUBERNETES_VERSION}") if old else (KUBERNETES, f"v{KUBERNETES_VERSION}")
    source, folder = _environment(specs) / "bin", binary("kubelet").with_name("releases") / number
    with sole_builder(CACHE):
        if folder.exists() or len(number) != len(built):
            return
        partial = folder.with_name("partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        for name in ("kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler"):
            if name in ("kubelet", "kube-apiserver") and number != built:
                program = (source / name).read_bytes()
                write(partial / name, program.replace(f"{built}\0".encode(), f"{number}\0".encode()), 0o755)
            else:
                (partial / name).hardlink_to(source / name)
        partial.rename(folder)


def coredns():
    return _environment(COREDNS) / "bin/coredns"


def python38():
    prefix = _environment(("python 3.8.*",))
    python, library = prefix / "bin/python3.8", prefix / "lib/python3.8"
    # Hosts see it read-only, and without bytecode every module run would compile the standard library anew.
    if not (library / "__pycache__/zipapp.cpython-38.pyc").exists():
        subprocess.run([python, "-m", "compileall", "-qq", library], check=False)
    return python


def helm_archive():
    """Helm, packed the way its makers publish it."""
    helm = binary("helm")
    archive = CACHE / f"helm-v{HELM_VERSION}-linux-amd64.tar.gz"
    with sole_builder(CACHE):
        if not archive.exists():
            partial = archive.with_suffix(".partial")
            with tarfile.open(partial, "w:gz", compresslevel=1) as tar:
                tar.add(helm, "linux-amd64/helm")
            partial.rename(archive)
    return archive


def _environment(specs):
    prefix = CACHE / f"conda-{recipe_key(specs)}"
    # A conda prefix has its own path written into it, so a marker takes the place of a rename.
    complete = prefix / ".complete"
    with sole_builder(CACHE):
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            with able_to_download():
                asyncio.run(_install(specs, prefix))
            complete.touch()
    return prefix


async def _install(specs, prefix):
    import rattler  # Slow to import, and not needed once the cache is filled.

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
