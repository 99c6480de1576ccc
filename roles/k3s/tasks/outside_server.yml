---
- name: Read the server
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: server_facts.yml

# It is not being changed, so its plan is what it runs.
- name: Take the version and settings from the server
  ansible.builtin.set_fact:
    k3s_plan: >-
      {{ {'k3s': k3s_server_facts.k3s,
          'api_allowed_cidrs': hostvars[site_server].k3s_api_allowed_cidrs | default(k3s_api_allowed_cidrs),
          'api_address': hostvars[site_server].k3s_api_address | default(none)
                         or hostvars[site_server].ansible_host | default(site_server)}
         | accelfleet.core.decide('k3s_running_server') }}
  delegate_to: "{{ site_server }}"
  delegate_facts: true
