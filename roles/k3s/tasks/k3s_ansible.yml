---
# Its playbooks gather them, so its users' extra arguments often use them.
- name: Gather the facts
  ansible.builtin.import_tasks: facts.yml

- name: Translate the variables
  vars:
    k3s_their_names: >-
      {{ query('ansible.builtin.varnames', '^(' ~ {} | accelfleet.core.decide('k3s_ansible_names') | join('|') ~ ')$') }}
    k3s_theirs: "{{ dict(k3s_their_names | zip(query('ansible.builtin.vars', *k3s_their_names))) }}"
    k3s_ours:
      k3s_config: "{{ k3s_config }}"
      k3s_token: "{{ k3s_token }}"
      k3s_node_name: "{{ k3s_node_name }}"
      k3s_fixed_address: "{{ k3s_fixed_address }}"
      k3s_api_address: "{{ k3s_api_address }}"
      k3s_registries: "{{ k3s_registries }}"
      onboard_kubeconfig: "{{ onboard_kubeconfig | default(none) }}"
  ansible.builtin.set_fact:
    k3s_translated: >-
      {{ {'theirs': k3s_theirs, 'ours': k3s_ours, 'role': _site_role, 'server_addresses': _site_step.of[inventory_hostname]}
         | accelfleet.core.decide('k3s_ansible') }}
  no_log: true
  when: k3s_translated is not defined
  register: k3s_translation

- name: Name those that are not honoured
  accelfleet.core.internal.report_findings:
    findings: "{{ k3s_translated.findings }}"
  when: k3s_translation is not skipped

- name: Use the others
  ansible.builtin.set_fact:
    "{{ item }}": "{{ k3s_translated.variables[item] }}"  # noqa: var-naming
  loop: "{{ k3s_translated.variables | list }}"
  no_log: true
