"""Plain HTTP to an OpenStack, real or fake: how a test looks at it, with none of the product's code in between."""

import requests

# The newest that Debian 12's Nova has.
MICROVERSION = "2.93"
_VERSIONS = {"image": "/v2", "network": "/v2.0"}


class Client:
    """Calls are named like `GET compute/servers/detail`."""

    def __init__(self, auth_url, username, password, project_name, region="SciNet"):
        self._session = requests.Session()
        self._session.trust_env = False
        user = {"name": username, "password": password, "domain": {"id": "default"}}
        auth = {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": project_name, "domain": {"id": "default"}}},
        }
        reply = self._session.post(f"{auth_url}/auth/tokens", json={"auth": auth}, timeout=120)
        reply.raise_for_status()
        token = reply.json()["token"]
        self.project = token["project"]["id"]
        self.urls = {"identity": auth_url} | {
            service["type"]: endpoint["url"].rstrip("/") + _VERSIONS.get(service["type"], "")
            for service in token["catalog"]
            for endpoint in service["endpoints"]
            if (endpoint["region"], endpoint["interface"]) == (region, "public")
        }
        self._session.headers.update({"X-Auth-Token": reply.headers["X-Subject-Token"], "Connection": "close"})

    def reply(self, call, body=None, microversion=MICROVERSION, headers=None, **options):
        method, _, path = call.partition(" ")
        service, _, path = path.partition("/")
        headers = {"X-OpenStack-Nova-API-Version": microversion, **(headers or {})}
        url = f"{self.urls[service]}/{path}"
        return self._session.request(method, url, json=body, headers=headers, timeout=120, **options)

    def __call__(self, call, body=None, **options):
        reply = self.reply(call, body, **options)
        assert reply.ok, f"{call} answered {reply.status_code}: {reply.text}"
        return reply.json() if reply.content else None

    def listed(self, path):
        """Every page of a list of Nova's, Neutron's or Cinder's."""
        key = path.split("/")[1].replace("-", "_")
        page = self(f"GET {path}")
        items = page[key]
        while following := [link["href"] for link in page.get(f"{key}_links", ()) if link["rel"] == "next"]:
            page = self(f"GET {path}?{following[0].partition('?')[2]}")
            items += page[key]
        return items

    def id_of(self, kind, name):
        (found,) = (each["id"] for each in self.listed(f"network/{kind}") if each["name"] == name)
        return found
