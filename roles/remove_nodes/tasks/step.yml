---
- name: "{{ remove_nodes_titles[remove_nodes_step] }}"
  accelfleet.core.internal.node_removal_step:
    step: "{{ remove_nodes_step }}"
    kubeconfig: "{{ _site_kubeconfig }}"
    cluster: "{{ _site_cluster }}"
    targets: "{{ _site_notes.request.targets }}"
    servers: "{{ _site_notes.request.healthy }}"
    reached: "{{ _site_notes.request.reached }}"
    nodes: "{{ _site_step.nodes | default([]) }}"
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
    remove_nodes_titles:
      begin: Take the nodes out of service
      drain: Evict their pods
      delete: Delete their Nodes
      finish: Discover the cluster again
