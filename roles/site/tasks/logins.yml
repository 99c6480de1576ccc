---
# Before the first login to the hosts in site_logins. site_routes has those whose keys are in Secrets.
- name: Use the keys from Secrets
  ansible.builtin.include_tasks: keys.yml
  when: site_routes | length > 0
  run_once: true

- name: Use the host keys in the store
  ansible.builtin.include_tasks: host_keys.yml
  when: site_inventory.under_awx
  run_once: true
