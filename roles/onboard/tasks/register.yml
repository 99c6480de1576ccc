---
# The cluster works without the store, so the summary tells of a failure here and no host fails.
- name: Register the cluster
  accelfleet.core.internal.cluster_enrol:
    kubeconfig: "{{ _site_kubeconfig }}"
    cluster: "{{ _site_cluster }}"
    server: "{{ _site_server }}"
    local_url: "{{ _site_notes.local_api }}"
    direct_url: "{{ _site_notes.api_url | default(omit, true) }}"
    ssh: "{{ site_inventory.ssh[_site_server] }}"
    route: "{{ site_inventory.routes[_site_server] | default(omit) }}"
    devices: "{{ _site_nodes | items2dict(key_name='name', value_name='device_configs') }}"
    purposes: >-
      {{ {'value': lookup('accelfleet.core.internal.answer', 'onboard_purposes')} | accelfleet.core.decide('items') }}
    take_over: "{{ onboard_take_over }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: onboard_enrolment
  failed_when: false
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note how it went
  accelfleet.core.internal.note:
    cluster:
      registration: "{{ onboard_enrolment.registration | default(none) }}"
      not_registered: "{{ onboard_enrolment.msg | default('') }}"
