"""Our reading of units against systemd's own."""

import re
import shutil
import subprocess

import pytest
from ansible_collections.accelfleet.core.plugins.module_utils._node.k3s import unit_files
from hypothesis import given
from hypothesis import strategies as st

UNIT = r"""
[Service]
; a comment \
Environment=A=1 "B=two words" 'C=it'\''s' D=100%% E=%N
Environment = F=a\\b\
# a comment within a line
  G="x y"z H=\x41\s
Environment=A=later
ExecStart=/bin/true
"""


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_a_unit_reads_as_systemd_reads_it_also_when_written_anew(tmp_path):
    lines = unit_files.parse(UNIT)
    words = [word for value in unit_files.values(lines, "Environment") for word in unit_files.words(value)]
    ours = dict(unit_files.expanded(word, "k3s.service").split("=", 1) for word in words)
    for text in (UNIT, unit_files.render(lines)):
        (tmp_path / "k3s.service").write_text(text)
        command = [shutil.which("systemd-analyze"), "verify", "--man=no", tmp_path / "k3s.service"]
        dump = subprocess.run(command, env={"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True).stdout
        assert dict(re.findall(r"^\t+Environment: (\w+)=(.*)$", dump, re.MULTILINE)) == ours
    assert len(ours) == 8


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("A='it'\"'\"'s'\n", "it's"),
        ('  A = "a \\"b\\" \\$c \\d"  \n', 'a "b" $c \\d'),
        ("A=one\\\ntwo # kept  \n", "onetwo # kept"),
        ("A='two\nlines'\n#A=no\n", "two\nlines"),
        ("A=1\nexport A=2\nno assignment\n", "1"),
    ],
)
def test_an_environment_file_is_no_shell_script(text, value):
    assert unit_files.variables(text) == {"A": value}


@given(st.text(st.sampled_from("A=[]'\"\\ \n#%x1")))
def test_any_text_is_read_without_a_crash_and_masked_without_its_values(text):
    assert all(name.isidentifier() for name in unit_files.variables(text))
    line = text.replace("\n", " ")
    assert "hunter2" not in unit_files.masked(
        f"[Service]\nEnvironment=A=hunter2{line}\n\nExecStop=/a hunter2{line}", []
    )
