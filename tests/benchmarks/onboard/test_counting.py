"""The callback leans on Ansible's insides, and a count that silently stayed at zero would meet every target."""

import sys
from pathlib import Path

from tests.benchmarks.processes import run_measured

from .work import Work, settings

PLAYBOOK = """
- hosts: all
  gather_facts: false
  tasks:
    - {debug: {}, when: false}
    - {debug: {}, loop: [1, 2, 3], when: item > 1, changed_when: true}
    - {ping: {}, run_once: true, connection: local}
    - {meta: end_host, when: inventory_hostname == 'b'}
    - {ping: {}}
"""


def test_skips_items_and_meta_tasks_count_and_only_remote_modules(tmp_path):
    (tmp_path / "play.yml").write_text(PLAYBOOK)
    (tmp_path / "ssh").write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n')
    (tmp_path / "ssh").chmod(0o755)
    environment = settings(tmp_path) | {
        "HOME": str(tmp_path),
        "LANG": "C.UTF-8",
        "PATH": "/usr/bin:/bin",
        "ANSIBLE_SSH_EXECUTABLE": str(tmp_path / "ssh"),
        "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
    }
    run_measured([Path(sys.executable).with_name("ansible-playbook"), "-ia,b", tmp_path / "play.yml"], environment)
    assert Work.counted_in(tmp_path, 0, 0) == Work(0, 0, tasks=5, results=2 + 6 + 1 + 2 + 1, modules=1, changed=2)
