import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from .sites import KEY, KEY_BODY, bare_profile, gateway, hosts_of, load, only_fault, profile, worker

TABLE = """\
name,site,type,private_ip,public_ip,username,ssh_port,labels,gpu_count
gw,mill,gateway,192.0.2.1,203.0.113.1,ops,2222,,
w1,mill,worker,192.0.2.11,,ops,,duty=vision floor=2,4
"""


def with_column(title, *cells):
    return "".join(f"{line},{cell}\n" for line, cell in zip(TABLE.splitlines(), (title, *cells), strict=True))


def test_a_row_gives_what_a_manifest_gives(tmp_path):
    camera = worker(labels={"duty": "vision", "floor": 2}, configs={"gpu": {"enabled": True, "count": 4}})
    expected = hosts_of(tmp_path / "a", [profile(), gateway(settings={"ssh-port": 2222}), camera])
    assert hosts_of(tmp_path / "b", {"p.yaml": [bare_profile()], "d.csv": TABLE}) == expected


def test_alone_it_declares_its_own_sites_and_zones(tmp_path):
    table = with_column("Zone", "", "roof").replace("site,", "").replace("mill,", "")
    devices = [host["accelfleet_device"] for host in hosts_of(tmp_path, {"Dock.csv": table}).values()]
    assert [(device["provider"], device["platform"], device["zone"]) for device in devices] == [
        ("dock", "baremetal", "default"),
        ("dock", "baremetal", "roof"),
    ]


@pytest.mark.parametrize(
    ("cell", "gpu"),
    [
        ("None", {"enabled": False, "count": 0}),
        ("no GPU", {"enabled": False, "count": 0}),
        ("2x L4", {"enabled": True, "count": 2, "model": "L4"}),
        ("8 \N{MULTIPLICATION SIGN} H100 SXM", {"enabled": True, "count": 8, "model": "H100 SXM"}),
    ],
)
def test_a_models_cell_may_say_how_many(tmp_path, cell, gpu):
    hosts = hosts_of(tmp_path / "a", {"d.csv": with_column("GPU model", cell, "790 XT")})
    assert [host["accelfleet_device"]["configs"]["gpu"] for host in hosts.values()] == [
        gpu,
        {"enabled": True, "count": 4, "model": "790 XT"},
    ]
    assert "and gpu_count 4 disagree" in only_fault(tmp_path / "b", {"d.csv": with_column("GPU model", "", cell)})


def test_beside_profiles_it_must_use_them(tmp_path):
    assert "unknown profile mill" in only_fault(tmp_path, {"p.yaml": [profile("dock")], "d.csv": TABLE})


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Devices, by name\n\n" + TABLE.replace("\n", "\n,,,\n\n") + "# gone,mill\n",
        TABLE.replace("private_ip", "Private IP").replace("public_ip", "publicIp").replace("name", "Hostname", 1),
        TABLE.replace("gateway", "GATEWAY").replace("w1,mill", "W1,Mill").replace(",", " , "),
        TABLE.replace("2222", "2222.0").replace("11,,", "11,N/A,"),
        with_column("Port", "eth1", "eth2"),
        TABLE + TABLE.splitlines()[0],
    ],
)
def test_a_table_as_people_save_it_gives_the_same_hosts(tmp_path, text):
    assert hosts_of(tmp_path, {"d.csv": text}) == hosts_of(tmp_path, {"d.csv": TABLE})


@given(st.sampled_from(",;\t"), st.permutations(range(10)), st.text(',;\t"\n aé', max_size=10))
def test_separator_order_and_notes_do_not_matter(tmp_path_factory, separator, order, note):
    rows = [[*row, cell] for row, cell in zip(csv.reader(TABLE.splitlines()), ("Notes", note, note), strict=True)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([row[index] for index in order] for row in rows)
    folder = tmp_path_factory.mktemp("table")
    assert hosts_of(folder, {"d.csv": text.getvalue()}) == hosts_of(folder, {"d.csv": TABLE})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TABLE.replace("public_ip", "Pubic IP"), "row 1: unknown column 'Pubic IP'. Did you mean public_ip?"),
        (TABLE.replace("ssh_port", "Port"), "Did you mean ssh_port?"),
        (with_column("zoen", "", ""), "Did you mean zone?"),
        (with_column("Private IP", "", ""), "repeats 'private_ip'"),
        (TABLE.replace("username", "owner"), "the header lacks username"),
        (TABLE.split("\n", 1)[1], "has no header row"),
        ("Title\n\n" + TABLE.replace("192.0.2.11", "tbd"), "row 5: w1: private_ip 'tbd'"),
        (TABLE.replace("2222", "2.000"), "row 2: gw: ssh_port '2.000' is not a whole number"),
        (TABLE.replace("w1,mill", "w1,"), "row 3: w1: site is missing"),
        (TABLE.replace("vision ", "vision,"), "row 3: has more cells than the header"),
        (TABLE.replace("floor=2", "floor"), "'floor' is not a new label"),
        (TABLE.replace("duty", '"duty'), "row 3: not valid CSV"),
        (with_column("key file", "${HOME}/id", ""), "cannot be passed to ssh"),
    ],
)
def test_faults_name_the_row(tmp_path, text, expected):
    assert expected in only_fault(tmp_path, {"d.csv": text})


@pytest.mark.parametrize("column", ["private_key_file", "host_key", "cluster", "labels"])
def test_a_pasted_key_is_not_repeated(tmp_path, column):
    table = with_column(column, f'"{KEY}"', "").replace("labels", "notes", 1)
    assert KEY_BODY[:20] not in only_fault(tmp_path, {"d.csv": table})


def test_a_key_path_is_relative_to_the_table_and_wins_over_the_option(tmp_path):
    files = {"t/d.csv": with_column("Key file", "", "keys/w1"), "shared": KEY}
    hosts, findings = load(tmp_path, files, private_key_file="shared")
    assert hosts["gw"]["ansible_ssh_private_key_file"] == f"{tmp_path}/shared"
    assert hosts["w1"]["ansible_ssh_private_key_file"] == f"{tmp_path}/t/keys/w1"
    assert findings.warnings == [
        f"{tmp_path}/t/d.csv, row 3: private_key_file names no file on this machine. Check the path."
    ]


FULL = {
    "name": ("gw", "Host name", "Device name", "Node"),
    "site": ("mill", "Site name", "Site code", "SITE ID"),
    "type": ("gateway", "Device type", "Role", "Type (gateway/worker)"),
    "private_ip": ("192.0.2.1", "Private IP address", "LAN IP", "IP (private)", "Internal IPv4 address"),
    "public_ip": ("203.0.113.1", "Public IP address", "WAN IP", "External IP", "Public IP (optional)"),
    "username": ("ops", "User name", "SSH user", "Login"),
    "zone": ("roof", "Zone name", "Availability zone"),
    "cluster": ("north", "Cluster name", "K3s cluster"),
    "ssh_port": ("2222", "SSH port number", "SSH\N{NO-BREAK SPACE}port no."),
    "private_key_file": ("/id", "SSH key path", "Key file"),
    "labels": ("a=b", "Node labels"),
    "gpu_count": ("2", "# of GPUs", "Number of GPUs"),
}


@given(st.tuples(*(st.sampled_from(titles) for _, *titles in FULL.values())), st.sampled_from([str, str.upper]))
def test_titles_as_people_write_them_mean_their_columns(tmp_path_factory, titles, case):
    folder, row = tmp_path_factory.mktemp("titles"), ",".join(value for value, *_ in FULL.values())
    assert hosts_of(folder, {"d.csv": f"{case(','.join(titles))}\n{row}"}) == hosts_of(
        folder, {"d.csv": f"{','.join(FULL)}\n{row}"}
    )


def test_a_title_may_state_the_unit(tmp_path):
    hosts = hosts_of(tmp_path, {"d.csv": with_column("RAM (GB)", "8", "512MB")})
    assert [host["accelfleet_device"]["configs"]["ram"] for host in hosts.values()] == ["8GB", "512MB"]


@pytest.mark.parametrize(
    ("column", "title", "meant"),
    [
        ("site", "Location", "site"),
        ("site", "Branch office", "site"),
        ("public_ip", "Router IP", "public_ip"),
        ("public_ip", "Öffentliche IP", "public_ip"),
        ("public_ip", "Public IP (old)", "public_ip"),
        ("private_ip", "IP address", "private_ip"),
        ("labels", "Role", "k3s_role"),
        ("labels", "Target cluster", "cluster"),
    ],
)
def test_a_title_that_may_mean_an_absent_column_is_a_fault(tmp_path, column, title, meant):
    fault = only_fault(tmp_path, {"d.csv": TABLE.replace(column, title)})
    assert f"row 1: unknown column {title!r}. Did you mean {meant}?" in fault


def test_other_titles_are_listed_once_with_the_default_that_stands_in(tmp_path):
    table = with_column("Site contact,Notes,Time zone,# Location,Device ID,", "a,b,c,d,e,f", "a,b,c,d,e,f")
    hosts, findings = load(tmp_path, {"d.csv": table})
    assert (hosts, findings.faults) == (hosts_of(tmp_path, {"d.csv": TABLE}), [])
    (warning,) = findings.warnings
    assert "row 1: these columns are not read: 'Site contact', 'Time zone', 'Device ID', number 15. Start" in warning

    (warning,) = load(tmp_path, {"d.csv": TABLE.replace("site", "Standort")})[1].warnings
    assert "'Standort'. With no column site, every device is in the site d." in warning
