"""A model on Hugging Face, or on the mirror that HF_ENDPOINT names.

The library's own download starts each run from nothing, and checks only the size. So this one goes through its session.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi, RepoFile, constants, errors, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, httpx

from ..._base.downloads import without_login
from ..._base.errors import FleetError, InvalidInput, NotFound, Refused, Unreachable
from ..._base.names import shown
from ..._base.progress import Progress
from .blobs import Span
from .cache import Cache, check_room
from .folder import license_of
from .request import Request

_PAUSES = (1, 2, 5, 15, 30)
_SECONDS = 60
_GIVE_TOKEN = "Store a token that may read it with fleet_secret, under the key token, and name that in token_secret."


@dataclass(frozen=True)
class HubFile:
    """`checksum` is the SHA-256 of a large file, and Git's id of a small one."""

    path: str
    size: int
    checksum: str


class Hub:
    """Without `token`, it signs in as the library would: with HF_TOKEN, or that of `hf auth login`."""

    def __init__(self, request: Request, token: str | None) -> None:
        self._request, self._token, self.downloaded = request, token, 0
        api = HfApi(token=token)
        with self._explained():
            # The library would wait for ever.
            get_session().timeout = httpx.Timeout(_SECONDS)
            info = api.model_info(request.model, revision=request.revision, timeout=_SECONDS)
            # From here on by its commit, since a branch may move meanwhile.
            self.revision = str(info.sha)
            self.license = license_of(info.card_data and info.card_data.to_dict())
            tree = api.list_repo_tree(request.model, revision=self.revision, recursive=True)
            self.files = {
                each.path: HubFile(each.path, each.size, each.lfs.sha256 if each.lfs else each.blob_id)
                for each in tree
                if isinstance(each, RepoFile)
            }

    def chosen(self, paths: Sequence[str]) -> list[HubFile]:
        for file in (files := [self.files[path] for path in paths]):
            if "*" in file.checksum:
                # The hub lists a gated model's files for anybody, but stars out their checksums.
                raise self._gated()
            if "" in file.path.split("/") or not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", file.checksum):
                raise Refused(f"The hub gives no usable name and checksum for {shown(file.path)}. Check HF_ENDPOINT.")
        return files

    def download(self, files: Sequence[HubFile], cache: Cache) -> dict[str, Path]:
        """Each has matched its checksum in this run."""
        lacking = sum(file.size - _size(cache.folder / file.checksum) for file in files)
        check_room(cache.folder, lacking, self._request.model, "cache")
        progress, found = Progress(f"Fetching {self._request.model}", sum(file.size for file in files)), {}
        for file in files:
            with cache.held(file.checksum) as path:
                start, had = progress.done, _size(path)
                self._complete(file, path, progress)
                if not (is_whole := matches(file, path)) and had:
                    # What an earlier run left may be what is damaged.
                    path.unlink()
                    progress.done = start
                    self._complete(file, path, progress)
                    is_whole = matches(file, path)
                if not is_whole:
                    path.unlink()
                    raise Refused(
                        f"{file.path} of {self._request.model} does not match the publisher's checksum, and was not "
                        "used. Run again; if this persists, check the proxy and HF_ENDPOINT."
                    )
                found[file.path] = path
        return found

    def _complete(self, file: HubFile, path: Path, progress: Progress) -> None:
        """It gives up only after several tries in a row that got no further."""
        path.touch(0o600)
        start, furthest, pauses = progress.done, _size(path), iter(_PAUSES)
        while (had := _size(path)) < file.size:
            progress.done = start + had
            try:
                with self._explained():
                    self._get(file, path, had, progress)
                if _size(path) < file.size:
                    raise Unreachable(f"The hub sends only a part of {file.path}. Run again, which goes on from there.")
            except Unreachable:
                if _size(path) > furthest:
                    furthest, pauses = _size(path), iter(_PAUSES)
                if (pause := next(pauses, None)) is None:
                    raise
                progress.done = start + _size(path)
                progress.wait_to_retry(pause)
        progress.done = start + file.size

    def _get(self, file: HubFile, path: Path, had: int, progress: Progress) -> None:
        # The session sends the token to no other host that a redirect names.
        headers = build_hf_headers(token=self._token) | {"Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={had}-"} if had else {}
        url = hf_hub_url(self._request.model, file.path, revision=self.revision)
        with get_session().stream("GET", url, headers=headers, timeout=_SECONDS, follow_redirects=True) as response:
            hf_raise_for_status(response)
            is_rest = response.status_code == 206
            progress.done -= 0 if is_rest else had
            with path.open("ab" if is_rest else "wb") as stream:
                for block in response.iter_bytes():
                    self.downloaded += stream.write(block)
                    progress.add(len(block))
                    if stream.tell() > file.size:
                        break

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Never in the library's words, which quote signed URLs and headers."""
        model, hub = self._request.model, without_login(constants.ENDPOINT)
        try:
            yield
        except errors.GatedRepoError:
            raise self._gated() from None
        except errors.RevisionNotFoundError:
            raise NotFound(f"{model} has no branch, tag or commit {shown(self._request.revision or 'main')}.") from None
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            # To a stranger, the hub says 401 for a model that does not exist.
            if isinstance(error, errors.RepositoryNotFoundError) or (status == 401 and not self._login):
                said = f"{model} is no folder on this host, and {hub} has no such model, or keeps it private"
                if self._login:
                    raise NotFound(f"{said}. Check the name. If it is right: {self._token_advice}") from None
                raise NotFound(f"{said}. Check the name. For a private one: {_GIVE_TOKEN}") from None
            if status in (408, 429) or status >= 500:
                raise Unreachable(f"{hub} answers {status} for {model}. Run again later.") from None
            remedy = self._token_advice if status in (401, 403) else "Check the name and HF_ENDPOINT."
            raise Refused(f"{hub} answers {status} for {model}. {remedy}") from None
        except errors.HFValidationError:
            raise InvalidInput(f"{shown(model)} is no folder on this host, and no id of a model.") from None
        except (httpx.HTTPError, httpx.InvalidURL, errors.OfflineModeIsEnabled) as error:
            reason = f" ({error})" if isinstance(error, httpx.NetworkError) else ""
            raise Unreachable(
                f"Could not fetch {model} from {hub}: {type(error).__name__}{reason}. Check this host's https_proxy "
                "and HF_ENDPOINT, or delegate the task to a host with a way out. The next run goes on from here."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Refused(f"{hub} does not answer as a hub does. Check HF_ENDPOINT and the proxy.") from None

    def _gated(self) -> FleetError:
        page = f"{without_login(constants.ENDPOINT)}/{self._request.model}"
        terms = f"Accept its terms at {page}{', as the owner of the token' * bool(self._login)}."
        steps = (self._token_advice, terms) if self._login else (terms, self._token_advice)
        return Refused(f"{self._request.model} is gated. {' '.join(steps)}", cause="gated")

    @property
    def _login(self) -> str | None:
        """Where the token comes from, if one is sent."""
        if self._token:
            return f"in the secret {self._request.token_secret}"
        if "authorization" not in build_hf_headers():
            return None
        return "in HF_TOKEN" if os.environ.get("HF_TOKEN") else "of this host's `hf auth login`"

    @property
    def _token_advice(self) -> str:
        if not self._login:
            return _GIVE_TOKEN
        return f"The token {self._login} was refused. Check that it is still valid, and may read this model."


def matches(file: HubFile, path: Path) -> bool:
    if not path.is_file() or _size(path) != file.size:
        return False
    is_small = len(file.checksum) == 40
    digest = hashlib.sha1(b"blob %d\0" % file.size, usedforsecurity=False) if is_small else hashlib.sha256()
    for block in Span(path, file.size).read():
        digest.update(block)
    return digest.hexdigest() == file.checksum


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
