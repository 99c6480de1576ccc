---
- name: Register a cluster that runs
  when: hostvars[site_server].site_has_api | default(false)
  block:
    # The cluster works without the store, so the summary tells of a failure here and no host fails.
    - name: Register the cluster
      accelfleet.core.internal.cluster_enrol:
        kubeconfig: "{{ site_files }}.kubeconfig"
        cluster: "{{ site_cluster }}"
        server: "{{ site_server }}"
        local_url: "{{ hostvars[site_server].site_local_api }}"
        direct_url: "{{ hostvars[site_server].k3s_plan.api_url | default(omit, true) }}"
        ssh: "{{ site_server_ssh[site_server] }}"
        route: "{{ site_routes[site_server] | default(omit) }}"
        devices: >-
          {{ dict(site_remaining[site_cluster] | map('extract', hostvars, 'site_node_name')
             | zip(site_remaining[site_cluster] | map('extract', hostvars)
                   | map(attribute='accelfleet_device.configs', default={}))) }}
        purposes: >-
          {{ {'value': 'projects, mig_read' if onboard_purposes in [none, ''] else onboard_purposes} | accelfleet.core.decide('items') }}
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
      ansible.builtin.set_fact:
        onboard_registered: >-
          {{ {'registration': onboard_enrolment.registration} if 'registration' in onboard_enrolment
             else {'not_registered': onboard_enrolment.msg} }}
