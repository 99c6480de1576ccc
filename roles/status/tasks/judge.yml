---
- name: Read the clusters
  accelfleet.core.internal.fleet_status:
    run_directory: "{{ status_run | default(omit, true) }}"
    clusters: "{{ status_clusters | default(omit, true) }}"
    registered: "{{ status_registered }}"
    limited: "{{ ansible_limit is defined }}"
    timeout: "{{ status_timeout }}"
    backup_days: "{{ status_backup_days }}"
    ignore: "{{ status_ignore | default(omit, true) }}"
    # A module starts in the playbook's folder, which is inside the collection. The filter runs where the user is.
    prometheus_file: "{{ status_prometheus_file | trim | expanduser | realpath if status_prometheus_file else omit }}"
    notify_urls: "{{ status_notify_urls | default(omit, true) }}"
    notify_secret: "{{ status_notify_secret | default(omit, true) }}"
    notify_on: "{{ status_notify_on }}"
    host_store: "{{ accelfleet_store | default(omit, true) }}"
    host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
  register: status_found
  run_once: true
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Publish the results
  ansible.builtin.set_stats:
    data: "{{ {'status_results': status_found.status} | accelfleet.core.decide('published') }}"
    aggregate: false
  run_once: true
