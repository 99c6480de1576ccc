"""Watches and timed steps, run one at a time so that the stand-ins never race each other."""

import http.client
import json
import sched
import socket
import ssl
import threading
import time
from contextlib import closing, suppress


class Loop:
    """A task is a generator that yields the seconds to wait. Closing it ends it. Other threads must hold `lock`."""

    def __init__(self, plane):
        self.lock = threading.RLock()
        self._client, self._port = plane.admin, plane.port
        self._tls = ssl.create_default_context(cadata=plane.ca_cert)
        self._tls.load_cert_chain(*plane.admin_files)
        self._steps = sched.scheduler()
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._threads, self._sockets, self._errors = [], [], []
        self._thread(self._work)

    def spawn(self, task):
        self._later(0, self._step, task)
        return task

    def watch(self, path, handle):
        """Calls `handle(object, gone)` for what is there now, and for each change."""
        listed = self._client.get(path)
        for each in listed["items"]:
            self._later(0, handle, each, False)
        self._thread(self._follow, path, handle, listed["metadata"]["resourceVersion"])

    def wait(self, holds, what):
        deadline = time.monotonic() + 30
        while True:
            self.check()
            with self.lock:
                if holds():
                    return
            assert time.monotonic() < deadline, f"The GPU stand-ins waited in vain for {what}."
            time.sleep(0.01)

    def check(self):
        if self._errors:
            raise AssertionError("A thread of the GPU stand-ins raised.") from self._errors[0]

    def stop(self):
        with self.lock:
            self._stopped.set()
        self._woken.set()
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()

    def _thread(self, target, *arguments):
        self._threads.append(threading.Thread(target=self._guarded, args=(target, *arguments), daemon=True))
        self._threads[-1].start()

    def _guarded(self, action, *arguments):
        try:
            action(*arguments)
        except Exception as error:
            if not self._stopped.is_set():
                self._errors.append(error)

    def _later(self, seconds, *call):
        self._steps.enter(seconds, 0, self._alone, call)
        self._woken.set()

    def _alone(self, *call):
        with self.lock:
            if not self._stopped.is_set():
                self._guarded(*call)

    def _step(self, task):
        with suppress(StopIteration):
            self._later(next(task), self._step, task)

    def _work(self):
        while not self._stopped.is_set():
            self._woken.wait(self._steps.run(blocking=False))
            self._woken.clear()

    def _follow(self, path, handle, version):
        while not self._stopped.is_set():
            with closing(http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls)) as connection:
                connection.request("GET", f"{path}?watch=true&allowWatchBookmarks=true&resourceVersion={version}")
                self._sockets.append(connection.sock)
                if self._stopped.is_set():
                    return
                response = connection.getresponse()
                # The cache of a new kind takes a moment to fill.
                if response.status == 429:
                    time.sleep(0.02)
                    continue
                assert response.status == 200, response.read()
                for event in map(json.loads, response):
                    assert event["type"] != "ERROR", event
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._later(0, handle, event["object"], event["type"] == "DELETED")


def version_of(item):
    return int(item["metadata"]["resourceVersion"])
