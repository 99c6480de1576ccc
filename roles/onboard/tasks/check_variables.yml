---
- name: Refuse a tunnel port that cannot be
  accelfleet.core.internal.report_findings:
    findings:
      - check: config
        problem: "onboard_tunnel_port is {{ onboard_tunnel_port }}"
        remedy: Give a port from 1 to 65535.
        code: invalid_input
  when: onboard_tunnel_port is not none and not 0 < onboard_tunnel_port | int < 65536

- name: Refuse a kubeconfig that cannot be written
  accelfleet.core.internal.kubeconfig_file:
    dest: "{{ item }}"
    cluster: "{{ _site_cluster }}"
  loop: "{{ onboard_files if onboard_kubeconfig is truthy or onboard_kubeconfig_merge | bool else [] }}"
  delegate_to: localhost
  vars:
    _site_cluster: "{{ site_inventory.clusters | first }}"
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Refuse a store that cannot seal the kubeconfig
  accelfleet.core.internal.kubeconfig_secret:
    cluster: "{{ _site_cluster }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  when: onboard_sealed
  delegate_to: localhost
  vars:
    _site_cluster: "{{ site_inventory.clusters | first }}"
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
