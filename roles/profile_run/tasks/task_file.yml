---
- name: Hold the lease
  block:
    - name: Run the task file
      ansible.builtin.include_tasks:
        file: "{{ profile_run_job.result.tasks }}"
        apply:
          delegate_to: localhost
          become: false
          environment: "{{ profile_run_job.result.environment }}"
      vars:
        profile_run_environment: "{{ profile_run_job.result.environment }}"

    - name: Note the success
      ansible.builtin.set_fact:
        profile_run_finished: "{{ profile_run_job.folder.path }}"
        profile_run_result: "{{ profile_run_job.result }}"
  always:
    - name: Give the lease back
      accelfleet.core.profile_step:
        folder: "{{ profile_run_job.folder.path }}"
        playbook: "{{ profile_run_job.folder.playbook }}"
        outcome: "{{ 'success' if profile_run_finished | default('') == profile_run_job.folder.path else 'failure' }}"
        release: "{{ profile_run_release }}"
        host_store: "{{ accelfleet_store | default(omit, true) }}"
        host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"
