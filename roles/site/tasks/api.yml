---
# For a cluster's leader. Afterwards the kubeconfig site_kubeconfig works from the controller.
- name: Open a way to the API
  when: not hostvars[site_server].site_has_api | default(false)
  block:
    - name: Fetch the admin's kubeconfig
      ansible.builtin.import_tasks: fetch.yml
      vars:
        site_wanted: [/etc/rancher/k3s/k3s.yaml]

    - name: Connect to the API
      accelfleet.core.internal.api_tunnel:
        src: "{{ site_files }}/k3s.yaml"
        dest: "{{ site_files }}.kubeconfig"
        ssh: "{{ hostvars[site_server] | accelfleet.core.ssh_command }}"
        direct_url: "{{ hostvars[site_server].k3s_plan.api_url | default(omit, true) }}"
      register: site_tunnel
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Note that the way is open
      ansible.builtin.set_fact:
        site_has_api: true
        site_local_api: "{{ site_tunnel.server }}"
      delegate_to: "{{ site_server }}"
      delegate_facts: true

- name: Note the kubeconfig's path
  ansible.builtin.set_fact:
    site_kubeconfig: "{{ site_files }}.kubeconfig"
