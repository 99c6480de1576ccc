---
# Runs on the lab's controller: tests/integration/test_molecule.py boots the hosts and calls it.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${LAB_INVENTORY}
scenario:
  test_sequence:
    - syntax
    - converge
    - idempotence
    - verify
