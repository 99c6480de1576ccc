---
- name: Check the inventory
  # --limit skips localhost too, so an inventory that gave no hosts would otherwise end in success.
  hosts: >-
    {{ 'all,localhost' if groups.all or ansible_limit is not defined
       else undef(hint='The inventory gave no hosts. The warnings above say why.') }}
  gather_facts: false
  any_errors_fatal: true
  tasks:
    # k3s-io's has the groups server and agent, and techno-tim's master and node.
    - name: Take the groups of a k3s-ansible inventory for ours
      vars:
        theirs: "{{ hostvars[groups.k3s_cluster[0]] }}"
        their_servers: "{{ groups[theirs.server_group | default('server')] | default(groups.master) | default([]) }}"
        their_agents: "{{ groups[theirs.agent_group | default('agent')] | default(groups.node) | default([]) }}"
      ansible.builtin.add_host:
        name: "{{ item }}"
        groups: "{{ 'k3s_servers' if their_servers is contains(item) else 'k3s_agents' }}"
        accelfleet_k3s_ansible: true
        k3s_cluster: "{{ hostvars[item].k3s_cluster | default(theirs.cluster_context | default('k3s')) }}"
      loop: >-
        {{ their_servers + their_agents
           if groups.k3s_cluster | default([]) and not groups.k3s_servers | default([]) else [] }}
      changed_when: false

    - name: Refuse an inventory with faults
      accelfleet.core.internal.inventory_check:
        check_variables: true
        strict_roles: "{{ accelfleet_strict_roles | default([]) }}"
        optional: "{{ accelfleet_inventory_is_optional | default(false) }}"
      run_once: true  # noqa: run-once[task]
