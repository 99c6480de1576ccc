---
- name: Plan the reset
  ansible.builtin.set_fact:
    reset_plan: >-
      {{ {'cluster': _site_outcome, 'hosts': site_inventory.clusters[_site_cluster].hosts, 'servers': _site_servers,
          'states': _site_k3s_states, 'gateways': reset_request.gateways} | accelfleet.core.decide('reset_plan') }}

- name: Refuse to reset a part of a cluster
  accelfleet.core.internal.report_findings:
    findings: "{{ reset_plan.findings }}"

- name: Remove the kubeconfig and the store's record
  accelfleet.core.internal.cluster_forget:
    cluster: "{{ _site_cluster }}"
    servers: "{{ _site_server_states }}"
    ca_hashes: "{{ reset_plan.ca_hashes }}"
    # Where onboard puts them.
    kubeconfig: >-
      {{ onboard_kubeconfig | default('~/.kube/accelfleet/' ~ _site_cluster ~ '.yaml', true) | expanduser | realpath }}
    merged_into: >-
      {{ onboard_kubeconfig_merge_into | default(lookup('ansible.builtin.env', 'KUBECONFIG').split(':') | first, true)
         | default('~/.kube/config', true) | expanduser | realpath }}
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: reset_forgotten
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note what went, and the steps for the devices
  accelfleet.core.internal.note:
    cluster:
      forgotten: {removed: "{{ reset_forgotten.removed }}", kept: "{{ reset_forgotten.kept }}"}
    steps: "{{ reset_plan.steps }}"
