---
- name: Deliver the kubeconfig of a cluster that runs
  when: hostvars[site_server].site_has_api | default(false)
  vars:
    onboard_direct_url: "{{ hostvars[site_server].k3s_plan.api_url }}"
    onboard_tunnelled: "{{ not onboard_direct_url and site_server_ssh[site_server] | length > 0 }}"
    onboard_port: "{{ onboard_tunnel_port or {'cluster': site_cluster} | accelfleet.core.decide('tunnel_port') }}"
    onboard_url: >-
      {{ 'https://127.0.0.1:' ~ onboard_port if onboard_tunnelled
         else onboard_direct_url or hostvars[site_server].site_local_api }}
  block:
    - name: Write the kubeconfig
      accelfleet.core.internal.kubeconfig_file:
        src: "{{ site_files }}/k3s.yaml"
        dest: "{{ item }}"
        merge: "{{ item != onboard_own_file }}"
        cluster: "{{ site_cluster }}"
        server: "{{ onboard_url }}"
      loop: "{{ onboard_files }}"
      register: onboard_delivered
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Seal the kubeconfig in the store
      accelfleet.core.internal.kubeconfig_secret:
        cluster: "{{ site_cluster }}"
        src: "{{ site_files }}/k3s.yaml"
        server: "{{ onboard_url }}"
        hosts: "{{ site_servers }}"
        host_store: "{{ accelfleet_store | default(omit, true) }}"
        host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
      register: onboard_secret
      when: onboard_sealed
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Note how to reach the cluster
      ansible.builtin.set_fact:
        onboard_access: >-
          {{ {'version': k3s_cluster_version,
              'kubeconfig': none if onboard_sealed else onboard_delivered.results[0].path,
              'kubeconfig_secret': onboard_secret.name | default(none),
              'context': site_cluster if onboard_sealed else onboard_delivered.results[0].context,
              'merged': onboard_delivered.results[(0 if onboard_sealed else 1):]
                        | items2dict(key_name='path', value_name='context'),
              'api_url': onboard_url,
              'key_in_secret': site_server in site_routes,
              'tunnel': {'ssh': site_server_ssh[site_server], 'local_port': onboard_port,
                         'target': hostvars[site_server].site_local_api}
                        | accelfleet.core.decide('tunnel_command') if onboard_tunnelled else none} }}
