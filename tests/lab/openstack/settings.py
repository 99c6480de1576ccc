"""The services' configuration files: one worker each, on loopback, and short pages, so that every list has several."""

import json

PORTS = {"identity": 5000, "image": 9292, "placement": 8778, "compute": 8774, "network": 9696, "volumev3": 8776}
URLS = {service: f"http://127.0.0.1:{port}" for service, port in PORTS.items()}
OPERATOR = {"username": "admin", "password": "operator", "project_name": "admin"}
_PAGE_SIZE = 5
_CARDS = {"t4": "1eb8", "a100": "20b5"}

_LOGIN = {"auth_type": "password", "auth_url": f"{URLS['identity']}/v3", **OPERATOR}
_LOGIN |= {"user_domain_id": "default", "project_domain_id": "default"}
_QUEUE = {"transport_url": "rabbit://guest:guest@127.0.0.1/", "rpc_response_timeout": 180}
# What a host last reported holds for the whole run.
_QUIET = {"report_interval": 600, "service_down_time": 86400}
# The policies that tell a reader from a member, as later releases have them by default.
_ROLES = {"oslo_policy": {"enforce_new_defaults": True}}


def _database(name):
    return {"connection": f"mysql+pymysql://openstack@127.0.0.1/{name}"}


def _service(name, defaults, **sections):
    return {
        "DEFAULT": {"use_stderr": True, **defaults},
        "database": _database(name),
        "keystone_authtoken": {**_LOGIN, "service_token_roles_required": True, "service_token_roles": "admin"},
        "oslo_concurrency": {"lock_path": "/tmp"},
        "oslo_messaging_rabbit": {"heartbeat_timeout_threshold": 0},
        **sections,
    }


_FILES = {
    "keystone/keystone.conf": {
        "DEFAULT": {"use_stderr": True},
        "database": _database("keystone"),
        "identity": {"password_hash_rounds": 4},
        "cache": {"enabled": True, "backend": "dogpile.cache.memory"},
        "token": {"expiration": 86400},
    },
    "glance/glance-api.conf": _service(
        "glance",
        {"bind_host": "127.0.0.1", "workers": 0, "api_limit_max": _PAGE_SIZE, "enforce_secure_rbac": True},
        paste_deploy={"flavor": "keystone"},
        glance_store={"filesystem_store_datadir": "/tmp/images"},
        **_ROLES,
    ),
    "glance/glance-manage.conf": {},
    "placement/placement.conf": _service("placement", {}, placement_database=_database("placement")),
    "nova/nova.conf": _service(
        "nova",
        {
            **_QUEUE,
            **_QUIET,
            **{"my_ip": "127.0.0.1", "osapi_compute_listen": "127.0.0.1", "osapi_compute_workers": 1},
            **{"state_path": "/tmp", "block_device_allocate_retries_interval": 1, "sync_power_state_interval": -1},
            **{"heal_instance_info_cache_interval": 0, "update_resources_interval": 3600},
        },
        api={"max_limit": _PAGE_SIZE},
        api_database=_database("nova_api"),
        conductor={"workers": 1},
        scheduler={"workers": 1},
        filter_scheduler={
            "enabled_filters": "AvailabilityZoneFilter,ComputeFilter,ImagePropertiesFilter,PciPassthroughFilter",
            "build_failure_weight_multiplier": 0,
        },
        pci={
            "alias": [
                json.dumps({"name": name, "vendor_id": "10de", "product_id": product, "device_type": "type-PCI"})
                for name, product in _CARDS.items()
            ]
        },
        vnc={"enabled": False},
        **dict.fromkeys(("placement", "neutron", "cinder"), _LOGIN),
        service_user={**_LOGIN, "send_service_user_token": True},
        **_ROLES,
    ),
    "nova/plain-host.conf": {"DEFAULT": {"host": "plain-host", "compute_driver": "fake.FakeDriver"}},
    "nova/gpu-host.conf": {
        "DEFAULT": {"host": "gpu-host", "compute_driver": "lab.GpuHost"},
        "pci": {"device_spec": json.dumps({"vendor_id": "10de", "product_id": _CARDS["t4"]})},
    },
    "neutron/neutron.conf": _service(
        "neutron",
        {
            **_QUEUE,
            **{"bind_host": "127.0.0.1", "api_workers": 0, "rpc_workers": 0, "rpc_state_report_workers": 0},
            **{"core_plugin": "ml2", "service_plugins": "router", "pagination_max_limit": _PAGE_SIZE},
            **{"dhcp_agent_notification": False, "router_auto_schedule": False, "state_path": "/tmp"},
        },
        ml2={
            **{"type_drivers": "local", "tenant_network_types": "local"},
            **{"mechanism_drivers": "linuxbridge", "extension_drivers": "port_security"},
        },
        experimental={"linuxbridge": True},
        nova=_LOGIN,
    ),
    "cinder/cinder.conf": _service(
        "cinder",
        {
            **_QUEUE,
            **_QUIET,
            **{"my_ip": "127.0.0.1", "osapi_volume_listen": "127.0.0.1", "osapi_volume_workers": 1},
            **{"enabled_backends": "fake", "state_path": "/tmp", "glance_api_servers": URLS["image"]},
        },
        fake={"volume_driver": "cinder.volume.drivers.lab.Disks", "target_helper": "fake"},
        nova=_LOGIN,
    ),
}


def files():
    """By their paths under /etc. An option that is a list is given once for each value."""
    return {
        path: "".join(
            f"[{section}]\n"
            + "".join(
                f"{name} = {each}\n"
                for name, value in options.items()
                for each in (value if isinstance(value, list) else [value])
            )
            for section, options in sections.items()
        )
        for path, sections in _FILES.items()
    }
