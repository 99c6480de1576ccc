---
- name: "Take the step {{ remove_nodes_step }}"
  accelfleet.core.internal.node_removal_step:
    step: "{{ remove_nodes_step }}"
    kubeconfig: "{{ site_kubeconfig }}"
    cluster: "{{ site_cluster }}"
    targets: "{{ site_notes.request.targets }}"
    servers: "{{ site_notes.request.healthy }}"
    reached: "{{ site_notes.request.reached }}"
    nodes: "{{ site_step.nodes | default([]) }}"
    override_reason: "{{ remove_nodes_override_reason | default(omit, true) }}"
    force: "{{ remove_nodes_force }}"
    drain_timeout: "{{ remove_nodes_drain_timeout }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: remove_nodes_stepped
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
