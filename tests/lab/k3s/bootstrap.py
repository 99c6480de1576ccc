"""What all servers of a cluster share. The datastore holds it, encrypted with the server token's password."""

import base64
import hashlib
import json
import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from . import pki
from .files import save
from .journal import Fatal, log

AUTHORITIES = ("server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca")
FILES = (*(f"tls/{name}.{kind}" for name in AUTHORITIES for kind in ("crt", "key")), "tls/service.key", "cred/passwd")
ENCRYPTION = "cred/encryption-config.json"
ENCRYPTION_STAGE = "cred/encryption-state.json"
PREFIX = "/bootstrap/"
CLOCK_SKEW = 3


def stored(datastore, password):
    """The files as {name: [text, time of change]}, or None if the datastore has none yet."""
    if not (found := datastore.items(PREFIX)):
        return None
    if not password or not (sealed := found.get(_key(password))):
        raise Fatal("bootstrap data already found and encrypted with different token")
    return json.loads(_cipher(password).decrypt(sealed[:12], sealed[12:], None))


def on_disk(directory):
    names = [*FILES, *(name for name in (ENCRYPTION, ENCRYPTION_STAGE) if (directory / name).exists())]
    return {name: [(directory / name).read_text(), (directory / name).stat().st_mtime] for name in names}


def store(datastore, password, directory, in_place_of=None):
    log("info", "Saving cluster bootstrap data to datastore")
    files = on_disk(directory)
    nonce = os.urandom(12)
    datastore.put(_key(password), nonce + _cipher(password).encrypt(nonce, json.dumps(files).encode(), None))
    if in_place_of not in (None, password):
        datastore.delete(_key(in_place_of))


def reconcile(directory, files, force=False):
    """Bring the disk in line with the datastore, unless the disk is ahead of it."""
    paths = {directory / name: content for name, content in files.items()}
    stale = {path: content for path, content in paths.items() if not path.exists() or path.read_text() != content[0]}
    newer = [path for path, (_, time) in stale.items() if path.exists() and path.stat().st_mtime >= time + CLOCK_SKEW]
    if newer and not force:
        raise Fatal(
            f"{', '.join(map(str, newer))} newer than datastore and could cause a cluster outage. "
            "Remove the file(s) from disk and restart to be recreated from datastore."
        )
    for path, (text, time) in stale.items():
        save(path, text, 0o644 if path.suffix == ".crt" else 0o600)
        os.utime(path, (time, time))


def complete(directory, passwords):
    """Make what is missing, and write down the passwords."""
    for name in AUTHORITIES:
        pki.Authority(directory / "tls", name)
    if not (directory / "tls/service.key").exists():
        save(directory / "tls/service.key", pki.new_key()[1])
    users = f"{passwords['node']},node,node,k3s:agent\n{passwords['server']},server,server,k3s:server\n"
    if not (file := directory / "cred/passwd").exists() or file.read_text() != users:
        save(file, users)


def ensure_encryption_key(directory, provider):
    """As in K3s, a key that is made after the cluster was founded is on this disk alone."""
    if provider not in ("aescbc", "secretbox"):
        raise Fatal(f"unsupported secrets-encryption-provider {provider}")
    if (file := directory / ENCRYPTION).exists() and file.stat().st_size:
        return
    write_encryption(directory, [new_provider(provider)])


def new_provider(kind, suffix=""):
    return {kind: {"keys": [{"name": f"{kind}key{suffix}", "secret": base64.b64encode(os.urandom(32)).decode()}]}}


def write_encryption(directory, providers):
    resources = [{"resources": ["secrets"], "providers": [*providers, {"identity": {}}]}]
    kind = {"kind": "EncryptionConfiguration", "apiVersion": "apiserver.config.k8s.io/v1"}
    save(directory / ENCRYPTION, json.dumps({**kind, "resources": resources}))


def _key(password):
    return PREFIX + hashlib.sha256(password.encode()).hexdigest()[:12]


def _cipher(password):
    return AESGCM(hashlib.sha256(f"key:{password}".encode()).digest())
