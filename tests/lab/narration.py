"""What the demos say, and how they have Ansible talk."""

import threading
import time
from contextlib import contextmanager

_BEAT_SECONDS = 15
ANSIBLE_OUTPUT = {
    "ANSIBLE_STDOUT_CALLBACK": "accelfleet.core.progress",
    # The report and the modules run on the controller alone, and need no inventory.
    "ANSIBLE_LOCALHOST_WARNING": "false",
    "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
}
_said_at = time.monotonic()
_others_talk = threading.Event()


def announce(message):
    global _said_at
    _said_at = time.monotonic()
    print(f"==> {message}", flush=True)


@contextmanager
def signs_of_life():
    """Says that the work goes on, whenever nothing was said for a while."""
    ended = threading.Event()

    def beat():
        last = 0
        while not ended.wait(0.5):
            now = time.monotonic()
            if not _others_talk.is_set() and now - max(last, _said_at) >= _BEAT_SECONDS:
                last = now
                print(f"    still at it, for {now - _said_at:.0f} s", flush=True)

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@contextmanager
def ansible_talks():
    """Its callback gives signs of life of its own."""
    global _said_at
    _others_talk.set()
    try:
        yield
    finally:
        _said_at = time.monotonic()
        _others_talk.clear()
