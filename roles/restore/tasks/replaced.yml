---
- name: Move the replaced data to the controller
  vars:
    restore_data_dir: "{{ _site_host_notes.replaced[0] | dirname }}"
    restore_draft: "{{ site_run.path }}/replaced-{{ inventory_hostname }}"
  block:
    - name: Ask who logs in to the server
      ansible.builtin.command: id -u
      register: restore_login
      changed_when: false
      vars:
        ansible_become: false

    - name: Pack the replaced data
      accelfleet.core.internal.k3s_restore:
        step: pack
        data_dir: "{{ restore_data_dir }}"
        reader: "{{ restore_login.stdout }}"
        mask: "{{ lookup('ansible.builtin.file', site_run.path ~ '/mask') }}"
      register: restore_packed

    # With become, fetch would read the whole file into memory at both ends.
    - name: Fetch it
      accelfleet.core.internal.timed:
        module: ansible.builtin.fetch
        options:
          src: "{{ restore_packed.archive }}"
          dest: "{{ restore_draft }}"
          flat: true
      vars:
        ansible_become: false

    - name: Seal it
      accelfleet.core.internal.restore_archive:
        step: keep_replaced
        cluster: "{{ _site_cluster }}"
        server: "{{ inventory_hostname }}"
        draft: "{{ restore_draft }}"
        folder: "{{ backup_dir | expanduser | realpath if backup_dir | default(none) else omit }}"
        restored: "{{ _site_notes.backup.archive }}"
        run_directory: "{{ site_run.path }}"
        key_file: "{{ backup_key_file | expanduser | realpath if backup_key_file | default(none) else omit }}"
        recipients: "{{ backup_recipients | default(omit, true) }}"
      register: restore_kept
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    - name: Delete it on the server
      accelfleet.core.internal.k3s_restore:
        step: forget
        data_dir: "{{ restore_data_dir }}"
        folders: "{{ restore_packed.replaced | map('basename') | list }}"
      register: restore_forgotten

    - name: Note where it is
      accelfleet.core.internal.note:
        host: {sealed: "{{ restore_kept.archive }}", replaced: "{{ restore_forgotten.replaced }}"}
  rescue:
    # The cluster is back and nothing is lost, so no host fails. The summary names the folders.
    - name: Say why it stays on the server
      accelfleet.core.internal.report_findings:
        findings:
          - check: replaced data
            problem: "it is not sealed: {{ ({'result': ansible_failed_result} | accelfleet.core.decide('failure')).msg }}"
            remedy: Then run the same restore again, which only seals it.
            blocking: false

    - name: Remove its archive from the server
      accelfleet.core.internal.k3s_snapshot:
