"""The probe's options, its command with the real curl on loopback, and its time limit."""

import socket
import subprocess
import threading

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import InvalidInput, Timeout
from ansible_collections.accelfleet.core.plugins.module_utils._registry.fields import hiding_logins, read_probe
from ansible_collections.accelfleet.core.plugins.module_utils._registry.internet.job import ProbeRun
from ansible_collections.accelfleet.core.plugins.module_utils._registry.internet.probe import Probe, job_for, result_of
from hypothesis import given
from hypothesis import strategies as st

from tests.fleet import result_of as printed_by
from tests.lab.k3s import pki
from tests.lab.registry import web_server

pytestmark = pytest.mark.usefixtures("curl")

OWN = {"url": "https://127.0.0.1:9/", "image": "registry.invalid/curl:1"}


def job(openshift=False, **options):
    return job_for(Probe(**OWN | options), "check", None, openshift=openshift)


def probed(url, **options):
    (container,) = job(url=url, **options)["spec"]["template"]["spec"]["containers"]
    command = [*container["command"], *container["args"]]
    ran = subprocess.run(command, env={}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    result = result_of({"exitCode": ran.returncode}, ran.stdout, None)
    return f"{result.outcome}: {result.saw}"


@pytest.mark.parametrize("status", [200, 302, 403, 503])
def test_any_answer_counts_and_no_redirect_is_followed(status):
    with web_server(lambda _: (status, {"Location": "/next"}, b"")) as server:
        assert probed(server.url) == f"reached: The server answered with HTTP {status}."
    assert len(server.requests) == 1


def test_an_untrusted_certificate_is_remarked_on(tmp_path):
    certificate = pki.Authority(tmp_path, "ca").issue_files("portal", "portal", names=["127.0.0.1"])
    with web_server(lambda _: (200, {}, b""), certificate) as server:
        assert probed(server.url).startswith("reached: The server answered with HTTP 200. Its certificate is not")


def test_silence_and_a_proxys_refusal_are_no_route_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert probed(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=1).startswith("no_route_out: No answer")
    with web_server(lambda _: (403, {}, b"")) as proxy:
        said = probed(OWN["url"], proxy=proxy.url)
    assert said.startswith("no_route_out") and "403" in said


@pytest.mark.parametrize(
    ("code", "output", "outcome"),
    [
        (6, "curl: (6) Could not resolve host: a.invalid\n\nstatus=000 certificate=0\n", "no_route_out"),
        (7, "", "no_route_out"),
        (28, "curl: (28) timed out\n\nstatus=200 certificate=0\n", "reached"),
        (1, "exec /usr/bin/curl: exec format error", "not_started"),
        (3, "curl: (3) URL rejected\n\nstatus=000 certificate=0\n", "not_started"),
        (128, 'exec: "curl": executable file not found in $PATH', "not_started"),
        (137, "", "not_started"),
    ],
)
def test_only_what_curl_says_of_the_network_is_a_measurement(code, output, outcome):
    result = result_of({"exitCode": code}, output, None)
    assert result.outcome == outcome and (outcome == "reached" or output.partition("\n")[0] in result.saw)


@given(st.integers(0, 255), st.text())
def test_any_output_becomes_one_printable_line(code, output):
    assert result_of({"exitCode": code}, output, None).saw.isprintable()


def test_kubernetes_ends_and_removes_the_job_by_itself():
    spec = job(timeout=40, url="http://127.0.0.1/$(HOME)")["spec"]
    assert (spec["activeDeadlineSeconds"], spec["ttlSecondsAfterFinished"], spec["backoffLimit"]) == (40, 30, 0)
    assert spec["template"]["spec"]["containers"][0]["args"][-2:] == ["--url", "http://127.0.0.1/$$(HOME)"]
    assert "runAsUser" not in job(openshift=True)["spec"]["template"]["spec"]["securityContext"]


def test_an_api_that_hangs_ends_the_check_and_still_gets_the_removal():
    class Hanging:
        url, deleted = "https://api.invalid", ()

        def exists(self, _):
            return True

        def items(self, *_, **__):
            return []

        def create(self, *_):
            threading.Event().wait()

        def delete(self, path, **_):
            self.deleted = path
            threading.Event().wait()

    run = ProbeRun(client := Hanging(), job(timeout=1))
    with pytest.raises(Timeout):
        run.result()
    assert client.deleted.endswith("/jobs/check") and "may still be there" in run.warnings[0]


def test_options_are_read_as_people_type_them():
    typed = {"url": " a.invalid/x\n", "proxy": "p.invalid:3128", "namespace": "Serving", "timeout": 30}
    assert read_probe(OWN | typed) == Probe("https://a.invalid/x", OWN["image"], "serving", 30, "http://p.invalid:3128")
    assert read_probe(OWN | {"url": "HTTPS://a.invalid", "proxy": "p.invalid"}).url == "https://a.invalid"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"url": "https://me:Pa55@a.invalid/"}, "url holds a login"),
        ({"proxy": "me:Pa55@p.invalid:3128"}, "proxy holds a login"),
        ({"image": "me:Pa55@r.invalid/curl"}, "image holds a login"),
        ({"url": "file:///etc/hosts"}, "http or https"),
        ({"url": "https://a.invalid/a b"}, "no space"),
        ({"url": "https://a.invalid:x/"}, "http or https"),
        ({"url": "http://a.invalid", "proxy": "p.invalid"}, "url must be https"),
        ({"image": "https://r.invalid/curl"}, "image must be"),
        ({"timeout": 91}, "from 5 to 90"),
    ],
)
def test_bad_options_are_told_why(options, words):
    with pytest.raises(InvalidInput, match=words) as caught:
        read_probe(OWN | options)
    assert "Pa55" not in str(caught.value)


@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("image_registry", {"address": "me:Pa55/x@r.invalid/team"}),
        ("internet_check", {"url": "https://me:Pa55@a.invalid/", "proxy": " me:Pa55@p.invalid", "timeout": "soon"}),
    ],
)
def test_a_login_in_an_address_is_not_given_back_whatever_fails(fleet, module, options):
    result = printed_by(fleet.spawn(module, cluster="prod", **options))
    # From ansible-core 2.22, a module tells the controller what to mask, which takes that out of the result.
    result.pop("_ansible_new_secrets", None)
    assert result["failed"] and "Pa55" not in str(result)


def test_an_address_with_no_login_is_shown():
    given = {"url": "https://a.invalid/@me", "image": "r.invalid/curl:8@sha256:00", "proxy": None}
    assert hiding_logins(spec := {name: {} for name in given}, given) == spec
