---
- name: Check the variables
  ansible.builtin.import_tasks: settings.yml

# The rest is included, so that the check above runs where Ansible cannot resolve the modules of awx.awx.
- name: Check what the variables refer to
  ansible.builtin.include_tasks: check.yml

- name: Make the credential that seals backups
  ansible.builtin.include_tasks: backup_key.yml
  when: awx_lasting is truthy and awx_send_backup_key | bool

- name: Make the project and the credential
  ansible.builtin.include_tasks: project.yml

- name: Make the inventories and the job templates
  ansible.builtin.include_tasks:
    file: templates.yml
    apply: {when: awx_all_there}

- name: Make the workflow
  ansible.builtin.include_tasks:
    file: workflow.yml
    apply: {when: awx_all_there}

- name: Make the schedules
  ansible.builtin.include_tasks: schedules.yml
  when: awx_all_there

- name: Say what check mode could not compare
  accelfleet.core.internal.show_lines:
    lines:
      - AWX lacks what is marked as changed above. A real run creates it, and then all that was skipped here.
  when: not awx_all_there
