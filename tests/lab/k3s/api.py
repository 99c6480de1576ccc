"""The few Kubernetes API calls that the launcher makes itself."""

import json
import ssl
import time
from contextlib import closing, suppress
from http.client import HTTPException, HTTPSConnection
from urllib.parse import urlsplit


class Api:
    def __init__(self, url, authority, certificate, key):
        self._address = urlsplit(url).netloc
        self._tls = ssl.create_default_context(cafile=authority)
        self._tls.load_cert_chain(certificate, key)

    def call(self, method, path, body=None, timeout=10):
        """The decoded answer, or None for any failure: every caller tries again."""
        content_type = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        connection = HTTPSConnection(self._address, context=self._tls, timeout=timeout)
        try:
            connection.request(method, path, body and json.dumps(body), {"Content-Type": content_type})
            response = connection.getresponse()
            text = response.read()
        except (OSError, HTTPException):
            return None
        finally:
            connection.close()
        if response.status >= 300:
            return None
        return json.loads(text) if text.startswith(b"{") else text

    def ensure(self, collection, body):
        return self.call("GET", f"{collection}/{body['metadata']['name']}") or self.call("POST", collection, body)

    def follow(self, collection):
        """All its objects, again after each change, for ever."""
        while True:
            if listed := self.call("GET", collection):
                objects = {each["metadata"]["uid"]: each for each in listed["items"]}
                yield list(objects.values())
                for change, each in self.watch(collection, listed["metadata"]["resourceVersion"]):
                    objects[each["metadata"]["uid"]] = each
                    if change == "DELETED":
                        del objects[each["metadata"]["uid"]]
                    yield list(objects.values())
            time.sleep(1)

    def watch(self, collection, after=""):
        """Each object, and then each change, as (type, object). It ends at any failure."""
        connection = HTTPSConnection(self._address, context=self._tls, timeout=60)
        with closing(connection), suppress(OSError, HTTPException, ValueError):
            connection.request("GET", f"{collection}?watch=true&resourceVersion={after}")
            for event in map(json.loads, connection.getresponse()):
                if event.get("type", "ERROR") == "ERROR":
                    return
                yield event["type"], event["object"]
