---
# For the agents together, and for each server that joins.
- name: Fetch the token and the shared files from the leading server
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: fetch.yml}
  vars:
    site_wanted: "{{ _site_step.files }}"

- name: Let re-imaged devices have their names back
  ansible.builtin.include_tasks: rejoin.yml
  vars:
    k3s_newcomers: "{{ _site_nodes | selectattr('host', 'in', _site_step.newcomers) | list }}"
  when: k3s_newcomers | length > 0
