"""Google's token service, Compute Engine and Cloud Billing, as far as discovery uses them."""

import json
import re
from copy import deepcopy
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from . import gcp_data
from .server import Reply, RoutedServer

_TOKEN = "ya29.fake-access-token"
_PAGE = 5
_ROUTES = {
    "token": r"/token",
    "region": r"/compute/v1/projects/([^/]+)/regions/([^/]+)",
    "types": r"/compute/v1/projects/([^/]+)/zones/([^/]+)/machineTypes",
    "image": r"/compute/v1/projects/([^/]+)/global/images/family/([^/]+)",
    "prices": r"/v1/services/6F81-5844-456A/skus",
}


@cache
def private_key(name="right"):
    key = rsa.generate_private_key(65537, 2048)
    encoding, formats = serialization.Encoding.PEM, serialization.PublicFormat
    private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), key.public_key().public_bytes(encoding, formats.SubjectPublicKeyInfo)


def error(status, reason, message):
    detail = {"domain": "global", "reason": reason, "message": message}
    return Reply({"error": {"code": status, "message": message, "errors": [detail]}}, status)


class FakeGcp(RoutedServer):
    """The calls that can be made to fail are token, region, types, image and prices."""

    REGION, ZONES, PROJECT = gcp_data.REGION, gcp_data.ZONES, "fleet-test"

    def __init__(self):
        super().__init__(_ROUTES)
        self.machine_types = deepcopy(gcp_data.MACHINE_TYPES)
        self.skus = list(gcp_data.SKUS)
        self.images = dict(gcp_data.IMAGES)
        self.endpoints = {"compute": self.url, "billing": self.url}
        self.replies = []
        self._folder = TemporaryDirectory()

    def __exit__(self, *details):
        super().__exit__(*details)
        self._folder.cleanup()

    def secret(self, **changes):
        info = {
            "type": "service_account",
            "project_id": self.PROJECT,
            "client_email": f"catalog@{self.PROJECT}.iam.gserviceaccount.com",
            "private_key": private_key()[0],
            "token_uri": f"{self.url}/token",
        }
        return {"configs": json.dumps(info | changes)}

    def environment(self):
        path = Path(self._folder.name, "service-account.json")
        path.write_text(self.secret()["configs"])
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(path)}

    def throttle(self, call, **when):
        reply = error(403, "rateLimitExceeded", "Rate Limit Exceeded")
        if call in ("token", "prices"):
            reply = Reply({"error": {"code": 429, "message": "Quota exceeded", "status": "RESOURCE_EXHAUSTED"}}, 429)
        self.spoil(call, lambda _: reply, **when)

    def refuse(self, call, **when):
        self.spoil(call, lambda _: error(403, "forbidden", "The caller does not have permission"), **when)

    def answer(self, request):
        for call, route in _ROUTES.items():
            if found := re.fullmatch(route, request.path):
                if call != "token" and request.headers.get("Authorization") != f"Bearer {_TOKEN}":
                    return error(401, "authError", "Invalid Credentials")
                reply = getattr(self, f"_{call}")(request, *found.groups())
                self.replies.append((call, reply))
                return self._spoiled(call, reply)
        return error(404, "notFound", "Not Found")

    def _token(self, request):
        try:
            jwt.decode(dict(parse_qsl(request.body.decode()))["assertion"], private_key()[1])
        except (KeyError, ValueError):
            return Reply({"error": "invalid_grant", "error_description": "Invalid JWT Signature."}, 400)
        return Reply({"access_token": _TOKEN, "expires_in": 3599, "token_type": "Bearer"})

    def _region(self, _, project, region):
        if project != self.PROJECT:
            return error(404, "notFound", f"The resource 'projects/{project}' was not found")
        if region != self.REGION:
            return error(400, "invalid", f"Invalid value for field 'region': '{region}'. Unknown region.")
        zones = [f"{self.url}/compute/v1/projects/{project}/zones/{zone}" for zone in self.machine_types]
        return Reply({"kind": "compute#region", "name": region, "status": "UP", "zones": zones})

    def _types(self, request, project, zone):
        if project != self.PROJECT or zone not in self.machine_types or int(request.query.get("maxResults", 0)) > 500:
            return error(400, "invalid", "Invalid value for field 'project', 'zone' or 'maxResults'.")
        return _page(request, "items", self.machine_types[zone], {"kind": "compute#machineTypeList"})

    def _image(self, _, project, family):
        if project != "ubuntu-os-cloud" or family not in self.images:
            return error(404, "notFound", f"The resource '{project}/global/images/family/{family}' was not found")
        name = self.images[family]
        return Reply({"kind": "compute#image", "name": name, "family": family, "description": f"Canonical, {name}"})

    def _prices(self, request):
        if int(request.query.get("pageSize", 0)) > 5000:
            return error(400, "badRequest", "The page size is too large.")
        return _page(request, "skus", self.skus, {"nextPageToken": ""})


def _page(request, key, items, page):
    start = int(request.query.get("pageToken", 0))
    if items:
        page[key] = items[start : start + _PAGE]
    if start + _PAGE < len(items):
        page["nextPageToken"] = str(start + _PAGE)
    return Reply(page)
