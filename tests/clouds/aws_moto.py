"""moto's own server, in a child process on loopback."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import boto3
from botocore.config import Config

from tests.clouds import aws_data
from tests.clouds.isolation import isolated

# It ends when its input does, so it does not outlive a parent that is killed.
_SERVE = """
import logging, os, sys
from moto.server import ThreadedMotoServer
logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
os._exit(0)
"""
_VALIDATION = (
    "MOTO_EC2_ENABLE_INSTANCE_TYPE_VALIDATION",
    "MOTO_ENABLE_AMI_VALIDATION",
    "MOTO_ENABLE_KEYPAIR_VALIDATION",
)


class WayIn:
    """How a client reaches the AWS at `self.url`."""

    REGION, ZONES = aws_data.REGION, aws_data.ZONES

    @property
    def endpoints(self):
        return dict.fromkeys(("ec2", "pricing", "sts"), self.url)

    def secret(self):
        return {"aws_access_key_id": aws_data.KEY_ID, "aws_secret_access_key": aws_data.SECRET_KEY}

    def environment(self):
        return {"AWS_ENDPOINT_URL": self.url} | {name.upper(): value for name, value in self.secret().items()}


class Moto(WayIn):
    def __enter__(self):
        self._clients, self._described = {}, {}
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="moto-")))
            (home / "amis.json").write_text(json.dumps(aws_data.AMIS))
            settings = dict.fromkeys(_VALIDATION, "true") | {"MOTO_AMIS_PATH": str(home / "amis.json")}
            child = subprocess.Popen(
                [sys.executable, "-c", _SERVE],
                env=isolated(home) | settings,
                cwd=home,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            stack.enter_context(child)
            stack.callback(child.kill)
            port = child.stdout.readline()
            assert port, "moto did not start"
            self.url = f"http://127.0.0.1:{int(port)}"
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def reset(self):
        status, body = self._post("/moto-api/reset", "", {})
        assert status == 200, body

    def client(self, service="ec2"):
        """A boto3 client, with which a test sets things up."""
        if service not in self._clients:
            session = boto3.Session(region_name=self.REGION, **self.secret())
            direct = Config(proxies={})
            self._clients[service] = session.client(service, endpoint_url=self.url, config=direct)
        return self._clients[service]

    def ask(self, parameters, service="ec2", region=aws_data.REGION):
        """The status and body of moto's reply. It reads the service and region from a signature it does not check."""
        scope = f"{aws_data.KEY_ID}/20260101/{region}/{service}/aws4_request"
        headers = {
            "Authorization": f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        return self._post("/", urlencode({"Version": "2016-11-15", **parameters}), headers)

    def describe_types(self, names):
        """The XML for these types. All of them would take moto eight seconds."""
        if names not in self._described:
            wanted = {f"InstanceType.{number}": name for number, name in enumerate(names, 1)}
            status, body = self.ask({"Action": "DescribeInstanceTypes", **wanted})
            assert status == 200, body
            self._described[names] = body
        return self._described[names]

    def _post(self, path, body, headers):
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=120)) as connection:
            connection.request("POST", path, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
