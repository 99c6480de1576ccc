---
- name: Show progress
  accelfleet.core.internal.show_lines:
    lines: ["==> Removing {{ remove_nodes_wave | join(', ') }}"]

- name: Drain
  ansible.builtin.import_tasks: step.yml
  vars:
    remove_nodes_step: drain

# Of two members, say, neither may stop while it still counts.
- name: Give up the etcd member first
  when: remove_nodes_stepped.member_first
  block:
    - name: Keep K3s from starting again
      accelfleet.core.internal.k3s_uninstall:
        state: retired
      delegate_to: "{{ item }}"
      loop: "{{ remove_nodes_reachable }}"
      ignore_unreachable: true

    - name: Delete the Node
      ansible.builtin.import_tasks: step.yml
      vars:
        remove_nodes_step: delete

- name: Stop K3s and its pods
  accelfleet.core.internal.k3s_uninstall:
    state: stopped
  delegate_to: "{{ item }}"
  loop: "{{ remove_nodes_reachable }}"
  # A device that has died in the meantime is stopped enough.
  ignore_unreachable: true

- name: Delete the Nodes
  ansible.builtin.import_tasks: step.yml
  vars:
    remove_nodes_step: delete
