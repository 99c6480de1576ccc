---
- name: Deliver the kubeconfig
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    onboard_access: >-
      {{ {'cluster': _site_cluster, 'notes': _site_notes, 'ssh': site_inventory.ssh[_site_server], 'port': onboard_tunnel_port,
          'clusters': site_inventory.names, 'files': onboard_files} | accelfleet.core.decide('kubeconfig_access') }}
  block:
    - name: Write the kubeconfig
      accelfleet.core.internal.kubeconfig_file:
        src: "{{ _site_files }}/k3s.yaml"
        dest: "{{ item }}"
        merge: "{{ item != onboard_own_file }}"
        cluster: "{{ _site_cluster }}"
        server: "{{ onboard_access.api_url }}"
      loop: "{{ onboard_files }}"
      register: onboard_delivered

    - name: Seal the kubeconfig in the store
      accelfleet.core.internal.kubeconfig_secret:
        cluster: "{{ _site_cluster }}"
        src: "{{ _site_files }}/k3s.yaml"
        server: "{{ onboard_access.api_url }}"
        hosts: "{{ _site_servers }}"
        host_store: "{{ accelfleet_store | default(omit, true) }}"
        host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
      register: onboard_secret
      when: onboard_sealed

    - name: Note how to reach the cluster
      accelfleet.core.internal.note:
        cluster:
          access: "{{ onboard_access }}"
          kubeconfigs: "{{ onboard_delivered.results }}"
          kubeconfig_secret: "{{ onboard_secret.name | default(none) }}"
          key_in_secret: "{{ _site_server in site_inventory.routes }}"
