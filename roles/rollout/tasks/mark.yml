---
- name: Read what is sick already
  block:
    - name: Reach the API
      ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

    - name: Read the nodes and workloads
      accelfleet.core.internal.soak_info:
        kubeconfig: "{{ _site_kubeconfig }}"
      register: rollout_read
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Note it for the soak
      accelfleet.core.internal.note:
        cluster: {before_change: "{{ rollout_read.before }}"}
  rescue:
    # The change may be what mends it.
    - name: Excuse nothing in a cluster whose API does not answer
      accelfleet.core.internal.note:
        cluster: {before_change: {sick: [], newest: ""}}

# On the servers' disks, so that the next run finds it even if the change has taken the API down.
- name: Mark the cluster as unproven
  ansible.builtin.copy:
    content: "{{ _site_notes.before_change | to_json }}"
    dest: "{{ rollout_mark }}"
    mode: "0600"
  delegate_to: "{{ item }}"
  loop: "{{ rollout_servers }}"
