---
- name: Refuse to reset a part of a cluster
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ {'cluster': site_cluster, 'hosts': site_inventory.clusters[site_cluster].hosts,
          'play': ansible_play_hosts_all, 'states': site_server_states} | accelfleet.core.decide('reset_cluster') }}

- name: Remove the kubeconfig and the store's record
  accelfleet.core.internal.cluster_forget:
    cluster: "{{ site_cluster }}"
    servers: "{{ site_server_states }}"
    ca_hashes: >-
      {{ site_remaining[site_cluster] | map('extract', hostvars, 'reset_k3s') | select
         | map(attribute='ca_hash') | select | unique | list }}
    # Where onboard puts them.
    kubeconfig: >-
      {{ onboard_kubeconfig | default('~/.kube/accelfleet/' ~ site_cluster ~ '.yaml', true) | expanduser | realpath }}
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
