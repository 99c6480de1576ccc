"""The bundle's modules in this process, with the options that the roles give them."""

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from tests.fleet import load

FPGA = {"amd_image": "public.ecr.aws/xilinx_dcg/k8s-device-plugin:1.3.0", "chart_version": "2.8.2"}


def call(name, /, check_mode=False, **options):
    module = load(name)
    checked = ArgumentSpecValidator(module.ARGUMENT_SPEC).validate(options)
    assert checked.error_messages == []
    outcome = module.act(checked.validated_parameters, check_mode)
    return {**outcome.values, "changed": outcome.changed, "warnings": list(outcome.warnings)}


def variables(url="http://127.0.0.1:9", values=None, toolkit=None, **given):
    settings = {
        "version": "1.20.0",
        "repo_url": f"{url}/toolkit",
        "install_driver": True,
        "driver_branch": "580",
        "driver_repo_url": f"{url}/cuda",
    }
    chart_values = {"driver": {"enabled": False}, "toolkit": {"enabled": False}, **(values or {})}
    chart = {"name": "gpu-operator", "repo": f"{url}/charts", "version": "v26.7.0", "chart_values": chart_values}
    usual = {"k3s_version": "stable", "packages": True, "charts": {"nvidia": chart}, "fpga": FPGA}
    return usual | {"toolkit": settings | (toolkit or {})} | given


def gather(world, dest, part, check_mode=False, **given):
    url = world.server.url
    usual = {"apt_sources": world.variables["bundle_apt_sources"], "values": world.variables["gpu_operator_values"]}
    origins = {
        "release_url": f"{url}/k3s",
        "channel_url": f"{url}/channels",
        "helm_url": f"{url}/helm",
        "helm_version": "v3.19.0",
    }
    options = {"dest": str(dest), "part": part, "origins": origins, "variables": variables(url, **usual | given)}
    return call("bundle_gather", check_mode, **options)


def device(architecture="amd64", gpu=None, fpgas=(), system=None, kernel="6.1.0-1"):
    return {"architecture": architecture, "gpu": gpu, "fpgas": list(fpgas), "system": system, "kernel": kernel}
