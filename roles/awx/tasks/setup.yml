---
- name: Set AWX up
  vars:
    awx_key_file: >-
      {{ awx_master_key_file or lookup('ansible.builtin.env', 'ACCELFLEET_MASTER_KEY_FILE')
         or '~/.config/accelfleet/master.key' }}
    # Never a fact, as it holds the secrets.
    awx_credential: >-
      {{ {'store': awx_store,
          'lasting_paths': awx_lasting_paths,
          'master_key': (not awx_master_key_file and lookup('ansible.builtin.env', 'ACCELFLEET_MASTER_KEY'))
                        or lookup('ansible.builtin.file', awx_key_file | expanduser | realpath, errors='ignore') or none,
          'kubeconfig': (lookup('ansible.builtin.file', awx_store_kubeconfig | expanduser | realpath, errors='ignore')
                         or none) if awx_store_kubeconfig else ''}
         | accelfleet.core.decide('awx_credential') }}
    awx_further_credentials: >-
      {{ ([awx_machine_credential] | select | list) + {'value': awx_extra_credentials} | accelfleet.core.decide('names') }}
    awx_lasting: "{{ {'value': awx_lasting_paths} | accelfleet.core.decide('names') }}"
    # In check mode, what would be created gets no id, and nothing can refer to it.
    awx_results: >-
      {{ [awx_made_key_type, awx_made_key, awx_made_image, awx_made_type, awx_made_project, awx_made_credential,
          awx_made_workflow] | select('defined') | list
         + awx_made_inventories.results | default([]) + awx_made_templates.results | default([])
         + awx_made_steps.results | default([]) }}
    awx_all_there: "{{ awx_results | select('changed') | rejectattr('id', 'defined') | list is falsy }}"
  block:
    - name: Check what the variables refer to
      ansible.builtin.import_tasks: check.yml

    - name: Make the credential that seals backups
      ansible.builtin.import_tasks: backup_key.yml
      when: awx_lasting is truthy and awx_send_backup_key | bool

    - name: Make the project and the credential
      ansible.builtin.import_tasks: project.yml

    - name: Make the inventories and the job templates
      ansible.builtin.import_tasks: templates.yml
      when: awx_all_there

    - name: Make the workflow
      ansible.builtin.import_tasks: workflow.yml
      when: awx_all_there

    # Included, since Ansible works a loop out even for a task that it skips, and one of these asks AWX.
    - name: Make the schedules
      ansible.builtin.include_tasks: schedules.yml
      when: awx_all_there

    - name: Say what check mode could not compare
      accelfleet.core.internal.show_lines:
        lines:
          - AWX lacks what is marked as changed above. A real run creates it, and then all that was skipped here.
      when: not awx_all_there
