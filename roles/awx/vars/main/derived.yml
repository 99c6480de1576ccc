---
# Never facts, as they hold the secrets.
awx_key_file: >-
  {{ awx_master_key_file or lookup('ansible.builtin.env', 'ACCELFLEET_MASTER_KEY_FILE')
     or '~/.config/accelfleet/master.key' }}
awx_secrets:
  master_key: >-
    {{ (not awx_master_key_file and lookup('ansible.builtin.env', 'ACCELFLEET_MASTER_KEY'))
       or lookup('ansible.builtin.file', awx_key_file | expanduser | realpath, errors='ignore') or '' }}
  kubeconfig: >-
    {{ (awx_store_kubeconfig and lookup('ansible.builtin.file', awx_store_kubeconfig | expanduser | realpath,
                                        errors='ignore') or '') | string }}
awx_credential: >-
  {{ {'store': awx_store, 'lasting_paths': awx_lasting_paths, 'master_key': awx_secrets.master_key or none,
      'kubeconfig': (awx_secrets.kubeconfig or none) if awx_store_kubeconfig else ''}
     | accelfleet.core.decide('awx_credential') }}

awx_further_credentials: >-
  {{ ([awx_machine_credential] | select | list) + {'value': awx_extra_credentials} | accelfleet.core.decide('names') }}
awx_lasting: "{{ {'value': awx_lasting_paths} | accelfleet.core.decide('names') }}"
awx_organization_id: "{{ awx_referred.results[0].ansible_facts.awx_found[0].id }}"

# In check mode, what would be created gets no id, and nothing can refer to it.
awx_made_alone: >-
  {{ [awx_made_key_type, awx_made_key, awx_made_image, awx_made_type, awx_made_project, awx_made_credential,
      awx_made_workflow] | select('defined') | list }}
awx_made_in_loops: >-
  {{ awx_made_inventories.results | default([]) + awx_made_templates.results | default([])
     + awx_made_steps.results | default([]) }}
awx_all_there: "{{ (awx_made_alone + awx_made_in_loops) | select('changed') | rejectattr('id', 'defined') | list is falsy }}"
