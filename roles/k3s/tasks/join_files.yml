---
- name: List the files that agents take from the server
  ansible.builtin.set_fact:
    k3s_server_files: >-
      {{ {'k3s': k3s_server_facts.k3s,
          'config': hostvars[site_server].k3s_plan.config,
          'written': k3s_secret_texts if site_server_in_play and not ansible_check_mode else {}}
         | accelfleet.core.decide('k3s_files_for_agents')
         if k3s_has_cluster and site_remaining[site_cluster] != [site_server] else {} }}

- name: Fetch them
  ansible.builtin.include_role:
    name: accelfleet.core.site
    tasks_from: fetch.yml
  vars:
    site_wanted: "{{ k3s_server_files.values() | list }}"
  when: k3s_server_files | length > 0
