---
# A type of its own: AWX lets no field be added to one that is in use, and few jobs need this key.
- name: Credential type of the backup key
  awx.awx.credential_type:
    name: "{{ awx_prefix }} backup key"
    description: The key that accelfleet.core seals backups to
    kind: cloud
    inputs: "{{ awx_backup_key_type.inputs }}"
    injectors: "{{ awx_backup_key_type.injectors }}"
  register: awx_made_key_type

- name: Look for its credential
  ansible.builtin.set_fact:
    awx_found_keys: "{{ query('awx.awx.controller_api', 'credentials', query_params=awx_ours) if awx_all_there else [] }}"
  vars:
    awx_ours:
      name: "{{ awx_prefix }} backup key"
      credential_type: "{{ awx_made_key_type.id | default(0) }}"
      organization: "{{ awx_organization_id }}"

- name: Give AWX the backup key
  vars:
    awx_file: "{{ awx_backup_key_file or '~/.config/accelfleet/backup.key' }}"
    # Never a fact, as it holds the key.
    awx_backup_key: >-
      {{ {'file': awx_file, 'found': awx_found_keys,
          'text': lookup('ansible.builtin.file', awx_file | expanduser | realpath, errors='ignore') or none}
         | accelfleet.core.decide('awx_backup_credential') }}
  block:
    - name: Check the backup key
      accelfleet.core.internal.report_findings:
        findings: "{{ awx_backup_key.findings }}"

    - name: Credential of the backup key
      awx.awx.credential:
        name: "{{ awx_prefix }} backup key"
        organization: "{{ awx_organization }}"
        credential_type: "{{ awx_prefix }} backup key"
        description: "{{ awx_backup_key.description or omit }}"
        inputs: "{{ awx_backup_key.inputs or omit }}"
        # A new key changes the description, and is sent with it.
        update_secrets: false
      register: awx_made_key
      when: awx_all_there
