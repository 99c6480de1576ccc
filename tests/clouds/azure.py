"""Microsoft Entra ID, Resource Manager and the retail price list, as far as discovery uses them."""

import json
import re
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlencode

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from . import azure_data
from .server import Reply, RoutedServer

_TOKEN = "fake-access-token"
_PAGE = 5
_COMPUTE = r"/subscriptions/([^/]+)/providers/Microsoft.Compute"
_ROUTES = {
    "tenant": r"/([^/]+)/v2.0/.well-known/openid-configuration",
    "token": r"/[^/]+/oauth2/v2.0/token",
    "types": rf"{_COMPUTE}/skus",
    "image": rf"{_COMPUTE}/locations/(\w+)/publishers/(\w+)/artifacttypes/vmimage/offers/([^/]+)/skus/([^/]+)/versions",
    "prices": r"/api/retail/prices",
}
_PRICE_FIELDS = {"serviceName": "serviceName", "priceType": "type", "armRegionName": "armRegionName"}


def error(status, code, message, **headers):
    return Reply({"error": {"code": code, "message": message}}, status, headers)


class FakeAzure(RoutedServer):
    """The calls that can be made to fail are tenant, token, types, image and prices.

    A client needs `endpoints`, and `trust()` in its environment, also when it uses `secret()`.
    """

    REGION, ZONES = azure_data.REGION, azure_data.ZONES
    SUBSCRIPTION = "11111111-1111-1111-1111-111111111111"
    TENANT = "22222222-2222-2222-2222-222222222222"
    CLIENT = "33333333-3333-3333-3333-333333333333"
    PASSWORD = "fake~client.secret"

    def __init__(self):
        self._folder = TemporaryDirectory()
        self._certificate = Path(self._folder.name, "certificate.pem")
        super().__init__(_ROUTES, _tls(self._certificate))
        self.skus = list(azure_data.SKUS)
        self.prices = list(azure_data.PRICES)
        self.images = dict(azure_data.IMAGES)
        self.endpoints = {"management": self.url, "login": self.url, "prices": self.url}

    def __exit__(self, *details):
        super().__exit__(*details)
        self._folder.cleanup()

    def secret(self, **changes):
        principal = {"tenantId": self.TENANT, "clientId": self.CLIENT, "clientSecret": self.PASSWORD}
        return {"configs": json.dumps(principal | {"subscriptionId": self.SUBSCRIPTION} | changes)}

    def trust(self):
        return {"REQUESTS_CA_BUNDLE": str(self._certificate)}

    def environment(self):
        return self.trust() | {
            "AZURE_AUTHORITY_HOST": self.url,
            "AZURE_TENANT_ID": self.TENANT,
            "AZURE_CLIENT_ID": self.CLIENT,
            "AZURE_CLIENT_SECRET": self.PASSWORD,
            "AZURE_SUBSCRIPTION_ID": self.SUBSCRIPTION,
        }

    def throttle(self, call, wait=0.01, **when):
        reply = error(429, "TooManyRequests", "Too many requests were received.", **{"Retry-After": wait})
        self.spoil(call, lambda _: reply, **when)

    def refuse(self, call, **when):
        reply = error(403, "AuthorizationFailed", "The client does not have authorization to perform this action.")
        self.spoil(call, lambda _: reply, **when)

    def answer(self, request):
        for call, route in _ROUTES.items():
            if found := re.fullmatch(route, request.path):
                reply = getattr(self, f"_{call}")(request, *found.groups())
                return self._spoiled(call, reply)
        return error(404, "NotFound", "No HTTP resource was found that matches the request URI.")

    def _tenant(self, _, tenant):
        if tenant != self.TENANT:
            return Reply({"error": "invalid_tenant", "error_description": "AADSTS90002: Tenant not found."}, 400)
        base = f"{self.url}/{tenant}"
        return Reply(
            {
                "issuer": f"{base}/v2.0",
                "authorization_endpoint": f"{base}/oauth2/v2.0/authorize",
                "token_endpoint": f"{base}/oauth2/v2.0/token",
            }
        )

    def _token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if (form.get("client_id"), form.get("client_secret")) != (self.CLIENT, self.PASSWORD):
            return Reply({"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret."}, 401)
        if form.get("scope") != f"{self.url}/.default":
            return Reply({"error": "invalid_resource", "error_description": "AADSTS500011: No such resource."}, 400)
        return Reply({"access_token": _TOKEN, "expires_in": 3599, "token_type": "Bearer"})

    def _refusal(self, request, subscription):
        if request.headers.get("Authorization") != f"Bearer {_TOKEN}":
            return error(401, "InvalidAuthenticationToken", "The access token is invalid.")
        if "api-version" not in request.query:
            return error(400, "MissingApiVersionParameter", "The api-version query parameter is required.")
        if subscription != self.SUBSCRIPTION:
            return error(404, "SubscriptionNotFound", f"The subscription '{subscription}' could not be found.")
        return None

    def _types(self, request, subscription):
        wanted = re.fullmatch(r"location eq '(\w+)'", request.query.get("$filter", ""))
        skus = [sku for sku in self.skus if not wanted or sku["locations"][0].lower() == wanted[1]]
        return self._refusal(request, subscription) or self._page(request, skus, "value", "nextLink")

    def _image(self, request, subscription, location, publisher, offer, sku):
        if refusal := self._refusal(request, subscription):
            return refusal
        if publisher != "Canonical" or (offer, sku) not in self.images:
            return error(404, "NotFound", "Artifact: VMImage was not found.")
        return Reply([{"location": location, "name": version} for version in self.images[offer, sku]])

    def _prices(self, request):
        items = self.prices
        for term in filter(None, request.query.get("$filter", "").split(" and ")):
            found = re.fullmatch(r"(\w+) eq '([^']*)'", term)
            if not found or found[1] not in _PRICE_FIELDS:
                return Reply({"Error": {"Code": "BadRequest", "Message": "Invalid OData parameters supplied"}}, 400)
            items = [item for item in items if item[_PRICE_FIELDS[found[1]]] == found[2]]
        return self._page(request, items, "Items", "NextPageLink")

    def _page(self, request, items, items_key, link_key):
        end = int(request.query.get("$skip", 0)) + _PAGE
        link = f"{self.url}{request.path}?{urlencode(request.query | {'$skip': end})}"
        return Reply({items_key: items[end - _PAGE : end], link_key: link if end < len(items) else None})


def _tls(certificate_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=fake Azure")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, key_path = serialization.Encoding.PEM, certificate_path.with_name("key.pem")
    certificate_path.write_bytes(certificate.public_bytes(pem))
    key_path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate_path, key_path)
    return context
