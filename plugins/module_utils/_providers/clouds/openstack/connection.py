"""openstacksdk's proxies for one region's Nova, Glance and Neutron."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from keystoneauth1 import exceptions
from openstack.connection import Connection

from ...._base.errors import InvalidInput
from ..contract import Account
from .credentials import cloud_region, region_named
from .errors import SERVICES, RetryingSession, well_formed
from .names import Json

_VERSIONS = {"compute": "v2.1", "image": "v2", "network": "v2.0"}
_CINDER = {"block-storage", "volumev3", "volumev2", "volume"}
_TIMEOUT = 60
_SECRET_SETTING = re.compile("password|secret|token|passcode")


def fields(resource: Any) -> Json:
    """A resource of the SDK under the API's names, without what is null. Glance's free properties are among them."""
    known: Json = resource.to_dict(original_names=True, ignore_none=True, computed=False)
    return {**known.pop("properties", {}), **known}


def listed(resources: Iterable[Any]) -> list[Json]:
    return [fields(resource) for resource in resources]


class Region:
    @well_formed("the sign-in")
    def __init__(self, account: Account) -> None:
        if unknown := sorted(set(account.endpoints) - set(SERVICES)):
            raise InvalidInput(f"OpenStack has no endpoint {unknown[0]}. `endpoints` takes: {', '.join(SERVICES)}.")
        cloud = cloud_region(account)
        session, access = _signed_in(cloud)
        self.project: str = access.project_id
        if not self.project:
            raise InvalidInput("The OpenStack credentials name no project. Add project_name or project_id.")
        catalog = access.service_catalog
        endpoints = catalog.get_endpoints_data(service_type="compute").get("compute", ())
        regions = sorted({endpoint.region_name for endpoint in endpoints if endpoint.region_name})
        name = region_named(account.region, regions) if regions else None
        # Nova looks for Cinder in the caller's catalog. One that lacks even Nova says nothing.
        self.lacks_volumes = bool(endpoints) and not _CINDER & set(catalog.get_endpoints_data())
        settings: Json = {}
        self._missing: dict[str, str] = {}
        for service, version in _VERSIONS.items():
            interface = cloud.get_interface(service)
            settings |= {f"{service}_interface": interface, f"{service}_api_version": "2"}
            if url := account.endpoints.get(service) or cloud.get_endpoint(service):
                url = re.sub(r"%\((project|tenant)_id\)s", self.project, url)  # Version discovery does not fill it in.
                versioned = re.search(r"/v2(\.\d+)?(/|$)", url)
                settings[f"{service}_endpoint_override"] = url if versioned else f"{url.rstrip('/')}/{version}"
            elif not catalog.get_urls(service_type=service, interface=interface, region_name=name):
                self._missing[service] = (
                    f"Keystone's catalog has no {interface} endpoint of {SERVICES[service]} in the region "
                    f"{account.region}. Give its URL as `{service}` in the profile's `endpoints`."
                )
        # Made from the session alone, so that no cache or pinned microversion of clouds.yaml changes what is seen.
        self._connection = Connection(session=session, region_name=name, **settings)
        self.compute = self._proxy("compute")

    @property
    def image(self) -> Any:
        return self._proxy("image")

    @property
    def network(self) -> Any:
        return self._proxy("network")

    def zones(self) -> dict[str, bool]:
        """Whether each of Nova's zones is available."""
        return {zone.name: zone.state["available"] for zone in self.compute.availability_zones()}

    def flavors(self) -> list[Json]:
        """To Nova, public means also the project's private ones. An admin is shown disabled ones too."""
        return listed(flavor for flavor in self.compute.flavors(is_public=True) if not flavor.is_disabled)

    def images(self) -> list[Json]:
        return listed(self.image.images(status="active", limit=200))

    def _proxy(self, service: str) -> Any:
        if service in self._missing:
            raise InvalidInput(self._missing[service])
        return getattr(self._connection, service)


def _signed_in(cloud: Any) -> tuple[RetryingSession, Any]:
    session: Any = cloud.get_session()
    session.timeout = session.timeout or _TIMEOUT
    auth = cloud.config["auth"]
    session.secrets = tuple(str(value) for key, value in auth.items() if value and _SECRET_SETTING.search(key))
    try:
        return session, session.auth.get_access(session)
    except exceptions.ClientException as error:
        # Whatever keeps the SDK from reading Keystone's versions comes wrapped.
        cause = error.__context__ if isinstance(error.__context__, exceptions.HttpError) else error
        raise session.failure("identity", "POST", "/auth/tokens", cause) from None
