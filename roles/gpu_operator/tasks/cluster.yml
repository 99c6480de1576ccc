---
- name: Say which charts would be installed
  ansible.builtin.debug:
    msg: "The chart {{ gpu_operator_charts[item].name }} {{ gpu_operator_charts[item].version }} would be installed."
  changed_when: true
  loop: "{{ [] if _site_notes.has_api else gpu_operator_nodes.kinds | list }}"

- name: Install the charts, and wait for the GPUs
  ansible.builtin.include_tasks: charts.yml
  when: _site_notes.has_api
