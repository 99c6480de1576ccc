---
# For one host of a cluster at a time. Afterwards the kubeconfig _site_kubeconfig works from the controller.
- name: Open a way to the API
  when: "'local_api' not in _site_notes"
  block:
    - name: Fetch the admin's kubeconfig
      ansible.builtin.import_tasks: fetch.yml
      vars:
        site_wanted: [/etc/rancher/k3s/k3s.yaml]

    - name: Connect to the API
      accelfleet.core.internal.api_tunnel:
        src: "{{ _site_files }}/k3s.yaml"
        dest: "{{ _site_kubeconfig }}"
        ssh: "{{ hostvars[_site_server] | accelfleet.core.ssh_command }}"
        direct_url: "{{ _site_notes.api_url | default(omit, true) }}"
      register: site_tunnel
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Note that the way is open
      accelfleet.core.internal.note:
        cluster: {local_api: "{{ site_tunnel.server }}"}
