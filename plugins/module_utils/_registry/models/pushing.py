"""A model's image into a repository. What is there is not sent, and a layer goes on from where it was cut."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin

from ..._base.errors import Conflict, NotFound, Unreachable
from ..._base.files import text_or_empty, write_text
from ..._base.progress import Progress
from ..repository import Repository
from ..sign_in import Answer
from .blobs import INDEX, MANIFEST, Blob, Image, blob_of, image_at, tag_of
from .cache import Cache

CHUNK = 32 << 20
_PAUSES = (1, 2, 5, 15, 30)
# What a registry answers that takes a layer only whole, or in smaller chunks.
_NO_CHUNKS = (400, 405, 413, 416, 501)


def has_whole(repository: Repository, digest: str) -> bool:
    """A registry goes on listing an image whose layers it has lost."""

    def document(each: str) -> Blob:
        if not (content := repository.manifest(each)) or blob_of(content).digest != each:
            raise NotFound(each)
        return blob_of(content)

    try:
        image = image_at(digest, document, lambda each: Blob(each, ()))
    except NotFound:
        return False
    return _is_tagged(repository, image) and all(repository.has_blob(each.digest) for each in image.contents)


def push(repository: Repository, image: Image, cache: Cache, dry: bool) -> int:
    """Returns how many bytes were sent, or would be. The tag comes last, so no pod finds half an image."""
    lacking = [blob for blob in image.contents if not repository.has_blob(blob.digest)]
    manifests = [(blob.digest, MANIFEST, blob) for blob in image.manifests if not repository.manifest(blob.digest)]
    if not _is_tagged(repository, image):
        manifests.append((tag_of(image.index.digest), INDEX, image.index))
    sent, size = sum(blob.size for _, _, blob in manifests), sum(blob.size for blob in lacking)
    if dry:
        return sent + size
    progress = Progress(f"Pushing {repository.name}", size)
    for blob in lacking:
        with cache.held(f"push-{tag_of(blob_of(f'{repository.name}@{blob.digest}'.encode()).digest)}") as note:
            sent += _Upload(repository, blob, note, progress).finish()
    for reference, media_type, blob in manifests:
        repository.put_manifest(reference, media_type, blob.content())
    return sent


def _is_tagged(repository: Repository, image: Image) -> bool:
    return repository.manifest(tag_of(image.index.digest)) == image.index.content()


class _Upload:
    """`note` keeps the address of the registry's session for the next run."""

    def __init__(self, repository: Repository, blob: Blob, note: Path, progress: Progress) -> None:
        self._repository, self._blob, self._note, self._progress = repository, blob, note, progress
        self._start, self._url, self._offset, self._sent, self._in_chunks = progress.done, "", 0, 0, True

    def finish(self) -> int:
        """It gives up only after several tries in a row that got no further."""
        furthest, pauses = 0, iter(_PAUSES)
        while True:
            try:
                # Another run may have sent it, or only the answer was lost.
                if not self._repository.has_blob(self._blob.digest):
                    self._open()
                    self._send_the_rest()
                break
            except Unreachable as error:
                if self._offset > furthest:
                    furthest, pauses = self._offset, iter(_PAUSES)
                if (pause := next(pauses, None)) is None:
                    said = str(error).partition(" Check address")[0]
                    raise Unreachable(f"The push was cut. {said} The next run goes on from here.") from None
                self._progress.wait_to_retry(pause)
        self._note.unlink(missing_ok=True)
        self._progress.done = self._start + self._blob.size
        return self._sent

    def _open(self) -> None:
        if self._in_chunks and (earlier := text_or_empty(self._note)):
            answer = self._repository.ask("GET", earlier)
            if answer.status == 429 or answer.status >= 500:
                raise self._repository.failure(answer, "write")
            # 0-0 also stands for nothing.
            has = re.fullmatch(r"(?:bytes=)?0-([1-9]\d*)", answer.headers.get("Range", ""))
            if answer.status == 204 and has and int(has[1]) < self._blob.size:
                self._url, self._offset = urljoin(earlier, answer.headers.get("Location", "")), int(has[1]) + 1
                return
        self._url, self._offset = self._repository.url, 0
        self._follow(self._repository.ask("POST", "blobs/uploads/", {"Content-Length": "0"}))

    def _send_the_rest(self) -> None:
        size = self._blob.size
        while self._in_chunks and size > CHUNK and self._offset < size:
            end = min(self._offset + CHUNK, size)
            answer = self._send("PATCH", self._url, end, {"Content-Range": f"{self._offset}-{end - 1}"})
            if answer.status in _NO_CHUNKS:
                self._in_chunks = False
                self._open()
            else:
                self._follow(answer)
                self._offset = end
        answer = self._send("PUT", f"{self._url}{'&' if '?' in self._url else '?'}digest={self._blob.digest}", size, {})
        if answer.status == 400 and b"DIGEST_INVALID" in answer.body:
            self._note.unlink(missing_ok=True)
            raise Conflict(
                f"{self._repository.name} found a layer not to match its digest, and dropped it. "
                "Run again when nothing writes to the model's files."
            )
        if answer.status != 201:
            raise self._repository.failure(answer, "write")

    def _send(self, method: str, url: str, end: int, headers: dict[str, str]) -> Answer:
        def body() -> Iterator[bytes]:
            self._progress.done = self._start + self._offset
            for block in self._blob.read(self._offset, end):
                yield block
                self._sent += len(block)
                self._progress.add(len(block))

        kind = {"Content-Type": "application/octet-stream", "Content-Length": str(end - self._offset)}
        return self._repository.ask(method, url, kind | headers, body)

    def _follow(self, answer: Answer) -> None:
        if answer.status not in (201, 202, 204) or "Location" not in answer.headers:
            raise self._repository.failure(answer, "write")
        self._url = urljoin(self._url, answer.headers["Location"])
        if self._blob.size > CHUNK:
            write_text(self._note, self._url, 0o600)
