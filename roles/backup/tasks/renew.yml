---
- name: Renew the certificates
  ansible.builtin.import_tasks: certificates.yml
  vars:
    backup_renewing: true
