"""What the fake AWS sells. The types are moto's real ones; prices, images and where a type is offered are made up."""

import json

REGION = "us-east-1"
ZONES = ("us-east-1a", "us-east-1b")
ACCOUNT = "123456789012"
KEY_ID, SECRET_KEY = "AKIAFAKEFAKEFAKEFAKE", "fake/secret+key0123456789abcdefghijklmno"
CANONICAL, CANONICAL_CHINA, CANONICAL_GOV = "099720109477", "837727238323", "513442679011"

# Dollars an hour. The price list has trn1.2xlarge at 0, and lacks c5.large.
PRICES = {
    "c5.large": None,
    "f2.6xlarge": 1.98,
    "g4dn.xlarge": 0.526,
    "g5g.xlarge": 0.42,
    "g6.2xlarge": 0.9776,
    "g6.xlarge": 0.8048,
    "g6f.large": 0.202,
    "inf2.xlarge": 0.7582,
    "m5.large": 0.096,
    "m5.metal": 4.608,
    "m7g.large": 0.0816,
    "mac2.metal": None,
    "t2.micro": 0.0116,
    "t3.micro": 0.0104,
    "trn1.2xlarge": 0,
}
TYPES = tuple(PRICES)
NOT_OFFERED = {("f2.6xlarge", "us-east-1b"), ("g5g.xlarge", "us-east-1a")}
YUAN = 7


def spot_price(name, zone):
    """40% of the price on demand in zone a, 30% in zone b, and half elsewhere."""
    price = PRICES.get(name)
    return round(price * {"a": 0.4, "b": 0.3}.get(zone[-1], 0.5), 6) if price else None


def products(region):
    """Each true price, among cheaper ones that a query with a filter missing would take for it."""
    plain = {
        "regionCode": region,
        "operatingSystem": "Linux",
        "preInstalledSw": "NA",
        "capacitystatus": "Used",
        "marketoption": "OnDemand",
    }
    currency, rate = ("CNY", YUAN) if region.startswith("cn-") else ("USD", 1)
    for name, price in PRICES.items():
        if price is None:
            continue
        metal = name.endswith(".metal")
        true = plain | {
            "instanceType": name,
            "tenancy": "Dedicated" if metal else "Shared",
            "productFamily": "Compute Instance (bare metal)" if metal else "Compute Instance",
        }
        yield true, product(true, price * rate, currency)
        for field in true.keys() - {"instanceType"}:
            decoy = true | {field: "other"}
            yield decoy, product(decoy, 0.001, currency)


def product(attributes, price, currency="USD", unit="Hrs"):
    dimension = {"unit": unit, "pricePerUnit": {currency: f"{price:.10f}"}}
    terms = {"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": dimension}}}}
    return json.dumps({"product": {"attributes": attributes}, "serviceCode": "AmazonEC2", "terms": terms})


def _image(number, name, owner=CANONICAL, **more):
    serial = name.rpartition("-")[2]
    return {
        "ami_id": f"ami-{number:017x}",
        "name": name,
        "owner_id": owner,
        "architecture": "arm64" if "arm64" in name else "x86_64",
        "creation_date": f"{serial[:4]}-{serial[4:6]}-{serial[6:]}T00:00:00.000Z",
        "public": True,
        "virtualization_type": "hvm",
        "root_device_type": "ebs",
        "root_device_name": "/dev/sda1",
        **more,
    }


_NOBLE = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04"
_CURRENT = {
    ("ubuntu-22.04", "amd64"): _image(0x2204A, "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20260501"),
    ("ubuntu-22.04", "arm64"): _image(0x2204B, "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-arm64-server-20260501"),
    ("ubuntu-24.04", "amd64"): _image(0x2404A, f"{_NOBLE}-amd64-server-20260601"),
    ("ubuntu-24.04", "arm64"): _image(0x2404B, f"{_NOBLE}-arm64-server-20260601"),
    ("ubuntu-26.04", "amd64"): _image(0x2604A, "ubuntu/images/hvm-ssd-gp3/ubuntu-resolute-26.04-amd64-server-20260601"),
}
_OTHERS = {
    "older": _image(1, f"{_NOBLE}-amd64-server-20250101"),
    "impostor": _image(2, f"{_NOBLE}-amd64-server-20260901", owner="111122223333"),
    "daily": _image(3, "ubuntu/images-testing/hvm-ssd-gp3/ubuntu-noble-daily-amd64-server-20260901"),
    "minimal": _image(4, "ubuntu-minimal/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-minimal-20260901"),
    "pending": _image(5, f"{_NOBLE}-amd64-server-20260902", state="pending"),
    "china": _image(6, f"{_NOBLE}-amd64-server-20260602", owner=CANONICAL_CHINA),
    "gov": _image(7, f"{_NOBLE}-amd64-server-20260603", owner=CANONICAL_GOV),
    "xvda": _image(8, "debian-12-amd64-20260601", owner="111122223333", root_device_name="/dev/xvda"),
}
AMIS = [*_CURRENT.values(), *_OTHERS.values()]
UBUNTU = {key: each["ami_id"] for key, each in _CURRENT.items()}
OTHER_IMAGES = {key: each["ami_id"] for key, each in _OTHERS.items()}
