---
- name: Reach the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

- name: Wait for the nodes, and set their labels and taints
  accelfleet.core.internal.node_metadata:
    kubeconfig: "{{ _site_kubeconfig }}"
    owner: k3s
    nodes: "{{ _site_nodes | community.general.groupby_as_dict('name') }}"
    timeout: "{{ k3s_start_timeout }}"
    own_cni: "{{ _site_step.own_cni }}"
    changed_nodes: "{{ lookup('accelfleet.core.internal.run', 'changed_nodes') }}"
  register: k3s_nodes
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Read the journals of those that are not Ready
  accelfleet.core.internal.k3s_journal_info:
    role: "{{ item.role }}"
  loop: "{{ [] if ansible_check_mode or not k3s_nodes.not_ready else _site_nodes | selectattr('name', 'in', k3s_nodes.not_ready) | list }}"
  loop_control:
    label: "{{ item.host }}"
  delegate_to: "{{ item.host | default(inventory_hostname) }}"
  register: k3s_journals
  ignore_unreachable: true
  failed_when: false

- name: Note what the nodes show
  accelfleet.core.internal.note:
    cluster:
      fpga_labels: "{{ 'fpga-cards' in k3s_nodes.owners }}"
      has_pod_network: "{{ not k3s_nodes.without_cni }}"
      to_verify: "{{ k3s_nodes.unverified | length > 0 and not k3s_nodes.without_cni }}"
    findings: >-
      {{ {'reasons': k3s_nodes.not_ready, 'journals': k3s_journals.results, 'timeout': k3s_start_timeout}
         | accelfleet.core.decide('not_ready') }}
