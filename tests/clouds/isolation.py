"""An environment in which no cloud SDK finds real credentials, a proxy or a metadata service."""

import os

_AMBIENT = ("AWS_", "OS_", "AZURE_", "GOOGLE_", "GCE_", "GCLOUD_", "CLOUDSDK_", "IDENTITY_", "MSI_", "ACCELFLEET_")
_CLOSED_PORT = "127.0.0.1:9"


def isolated(home):
    """This process's environment, with `home` as the home directory."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith((*_AMBIENT, "XDG_")) and not name.lower().endswith("_proxy")
    }
    return kept | {
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "GCE_METADATA_HOST": _CLOSED_PORT,
        "GCE_METADATA_IP": _CLOSED_PORT,
        "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
        # A request for anything but loopback ends at a closed port.
        "http_proxy": f"http://{_CLOSED_PORT}",
        "https_proxy": f"http://{_CLOSED_PORT}",
        "no_proxy": "127.0.0.1,localhost",
    }
