---
- name: Register the cluster through a server that stays
  accelfleet.core.internal.cluster_enrol:
    kubeconfig: "{{ _site_kubeconfig }}"
    cluster: "{{ _site_cluster }}"
    server: "{{ _site_server }}"
    local_url: "{{ _site_notes.local_api }}"
    ssh: "{{ site_inventory.ssh[_site_server] }}"
    route: "{{ site_inventory.routes[_site_server] | default(omit) }}"
    purposes: []
    take_over: false
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
