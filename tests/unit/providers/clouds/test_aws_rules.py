import gzip
import json
from datetime import UTC, datetime
from importlib.resources import files

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._base.errors import (
    InvalidInput,
    NotFound,
    Refused,
    Unreachable,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.catalog.offerings import (
    FPGA,
    GPU,
    NEURON,
    OTHER,
    Accelerator,
)
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.aws import errors, prices, types
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.aws import images as aws_images
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.aws.partitions import partition_of
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.aws.session import keys_of
from ansible_collections.accelfleet.core.plugins.module_utils._providers.clouds.contract import NoCapacity
from hypothesis import given
from hypothesis import strategies as st

from tests.clouds.aws_data import product


@pytest.fixture(scope="module")
def described():
    """All that moto knows, from its file: its server takes eight seconds to say the same."""
    return json.loads(gzip.decompress((files("moto") / "ec2/resources/instance_types.json.gz").read_bytes()))


def accelerators(**blocks):
    plain = {
        "InstanceType": "x.large",
        "VCpuInfo": {"DefaultVCpus": 2},
        "MemoryInfo": {"SizeInMiB": 512},
        "ProcessorInfo": {"SupportedArchitectures": ["x86_64"]},
    }
    return types.offering(plain | blocks).accelerators


def device(maker, name, count, memory):
    return {"Manufacturer": maker, "Name": name, "Count": count, "MemoryInfo": {"SizeInMiB": memory}}


def test_every_type_that_moto_knows_follows_the_rules(described):
    offerings = [types.offering(each) for each in described.values()]
    assert len(offerings) > 1000
    assert {each.architecture for each in offerings} == {"amd64", "arm64", "arm64_mac", "x86_64_mac"}
    kinds = {"g": GPU, "p": GPU, "f": FPGA, "inf": NEURON, "trn": NEURON, "dl": OTHER, "vt": OTHER}
    assert [each.name for each in offerings if each.accelerators is None] == ["trn2u.48xlarge"]
    for each in (each for each in offerings if each.accelerators is not None):
        assert each.vcpus > 0 and each.memory_mib >= 512
        assert each.architecture.endswith("_mac") == each.name.startswith("mac")
        expected = [kind for prefix, kind in kinds.items() if each.name.startswith(prefix)]
        assert [one.kind for one in each.accelerators] == expected, each.name
        for one in each.accelerators:
            assert one.count >= 1 and one.memory_mib > 0 and one.manufacturer not in one.model
            assert (one.fraction < 1) == each.name.startswith(("g6f.", "gr6f."))
            assert (one.resource == "nvidia.com/gpu") == (one.kind == GPU)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("g6f.4xlarge", Accelerator(GPU, 1, "NVIDIA", "L4", 0.5, 11444)),
        ("p4d.24xlarge", Accelerator(GPU, 8, "NVIDIA", "A100", 1, 40960)),
        ("inf1.24xlarge", Accelerator(NEURON, 16, "AWS", "Inferentia", 1, 8192)),
        ("trn3.48xlarge", Accelerator(NEURON, 16, "AWS", "Trainium3", 1, 147456)),
        ("f2.12xlarge", Accelerator(FPGA, 2, "Xilinx", "VU47P", 1, 81920)),
        ("dl2q.24xlarge", Accelerator(OTHER, 8, "Qualcomm", "AI100", 1, 16000)),
        ("vt1.24xlarge", Accelerator(OTHER, 8, "Xilinx", "U30", 1, 24576)),
    ],
)
def test_real_accelerators(described, name, expected):
    assert types.offering(described[name]).accelerators == (expected,)


def test_makers_that_moto_lacks():
    (amd,) = accelerators(GpuInfo={"Gpus": [device("AMD", "Radeon Pro V520", 2, 8192)]})
    assert (amd, amd.resource) == (Accelerator(GPU, 2, "AMD", "Radeon Pro V520", 1, 8192), "amd.com/gpu")
    (gaudi,) = accelerators(GpuInfo={"Gpus": [device("Habana", "Gaudi HL-205", 8, 32768)]})
    assert (gaudi.kind, gaudi.count, gaudi.resource) == (OTHER, 8, "habana.ai/gaudi")


def test_part_of_a_card_as_an_older_botocore_shows_it():
    assert accelerators(GpuInfo={"Gpus": [device("NVIDIA", "L4", 0, 2861)]}) == (
        Accelerator(GPU, 1, "NVIDIA", "L4", 0.125, 2861),
    )
    assert accelerators(GpuInfo={"Gpus": [device("NVIDIA", "Z9", 0, 2861)]}) is None


@given(st.integers(1, 64), st.sets(st.sampled_from(["NeuronInfo", "GpuInfo", "InferenceAcceleratorInfo"]), min_size=1))
def test_a_neuron_chip_counts_once_wherever_it_is_listed(count, listed_in):
    blocks = {
        "NeuronInfo": {"NeuronDevices": [{"Name": "Chip", "Count": count, "MemoryInfo": {"SizeInMiB": 1}}]},
        "GpuInfo": {"Gpus": [device("Annapurna", "Chip", count, 1)]},
        "InferenceAcceleratorInfo": {"Accelerators": [device("AWS", "Chip", count, 1)]},
    }
    found = accelerators(**{name: blocks[name] for name in listed_in})
    assert found == (Accelerator(NEURON, count, "AWS", "Chip", 1, 1),)


@given(st.lists(st.tuples(st.integers(0, 9999), st.sampled_from(["USD", "CNY"]), st.sampled_from(["Hrs", "Quantity"]))))
def test_a_price_is_hourly_in_the_currency_and_never_zero(rows):
    products = [product({"instanceType": "x"}, cents / 100, currency, unit) for cents, currency, unit in rows]
    real = [cents / 100 for cents, *rest in rows if cents and rest == ["USD", "Hrs"]]
    assert prices.on_demand(products, "USD") == ({"x": min(real)} if real else {})


@given(st.dictionaries(st.tuples(st.sampled_from("ab"), st.integers(1, 28)), st.integers(0, 99)))
def test_the_newest_spot_price_of_each_zone_wins(changes):
    history = [
        {
            "InstanceType": "x",
            "AvailabilityZone": z,
            "Timestamp": datetime(2026, 1, day, tzinfo=UTC),
            "SpotPrice": str(p),
        }
        for (z, day), p in changes.items()
    ]
    newest = {zone: changes[max(key for key in changes if key[0] == zone)] for zone, _ in changes}
    assert prices.spot(history) == {("x", zone): price for zone, price in newest.items() if price}


@given(st.lists(st.integers(10, 28), min_size=1, unique=True))
def test_the_newest_plain_server_image_wins(days):
    images = [
        {
            "ImageId": f"ami-{day}{suffix}",
            "Name": f"ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-202601{day}{suffix}",
            "CreationDate": f"2026-01-{day}T00:00:00.000Z",
            "Architecture": "arm64",
        }
        for day in days
        for suffix in ("", "-marketplace")
    ]
    assert [each.name for each in aws_images.current(images)] == [f"ami-{max(days)}"]


@pytest.mark.parametrize(
    ("region", "pricing"),
    [
        ("us-west-2", "us-east-1"),
        ("sa-east-1", "us-east-1"),
        ("eu-north-1", "eu-central-1"),
        ("ap-northeast-1", "ap-south-1"),
        ("cn-north-1", "cn-northwest-1"),
        ("us-gov-east-1", None),
    ],
)
def test_where_prices_are_asked(region, pricing):
    assert partition_of(region).pricing_region == pricing


@pytest.mark.parametrize(
    ("code", "status", "kind"),
    [
        ("InsufficientInstanceCapacity", 500, NoCapacity),
        ("InsufficientFreeAddressesInSubnet", 400, NoCapacity),
        ("VcpuLimitExceeded", 400, Refused),
        ("MaxSpotInstanceCountExceeded", 400, Refused),
        ("RequestLimitExceeded", 503, Unreachable),
        ("InternalError", 500, Unreachable),
        ("InvalidClientTokenId", 403, Refused),
        ("InvalidKeyPair.NotFound", 400, NotFound),
        ("InvalidAMIID.Malformed", 400, InvalidInput),
        ("PendingVerification", 400, Refused),
    ],
)
def test_what_a_code_means(code, status, kind):
    assert errors.meaning(code, status, "ec2:RunInstances")[0] is kind


@given(
    st.sampled_from(["aws_access_key_id", "AWS_ACCESS_KEY_ID", "AccessKeyId", "access_key"]),
    st.sampled_from(["aws_secret_access_key", "AWS_Secret_Access_Key", "SecretAccessKey", "aws-secret-key"]),
    st.text(" \t\r\n"),
)
def test_a_secret_may_spell_its_keys_in_the_usual_ways(key_id, secret_key, stray):
    secret = {key_id: f"id{stray}", secret_key: f"{stray}key", "AWS_SESSION_TOKEN": stray, "note": "x"}
    assert keys_of(secret) == {"aws_access_key_id": "id", "aws_secret_access_key": "key"}
