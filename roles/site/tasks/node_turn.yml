---
# Takes this host's Node out of service, or brings it back. site_node has the options of the module.
- name: "{{ site_node.steps | default([]) | map('extract', site_titles) | join('. ') or 'Note the progress on the node' }}"
  accelfleet.core.internal.node_turn:
    kubeconfig: "{{ _site_kubeconfig }}"
    node: "{{ site_node.node }}"
    holder: "{{ site_node.holder }}"
    steps: "{{ site_node.steps | default(omit) }}"
    reason: "{{ site_node.reason | default(omit) }}"
    notes: "{{ site_node.notes | default(omit) }}"
    may_evict: "{{ site_node.may_evict | default(omit) }}"
    boot_id: "{{ site_node.boot_id | default(omit, true) }}"
    timeout: "{{ site_node.timeout | default(omit) }}"
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    site_titles:
      hold: Take the node out of service
      drain: Evict its pods
      pause: Stop NVIDIA's pods
      resume: Start NVIDIA's pods again
      wait: Wait until the node is Ready
      release: Put the node back in service
