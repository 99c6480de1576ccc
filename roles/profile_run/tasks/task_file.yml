---
- name: Hold the lease
  vars:
    profile_run_succeeded: "{{ profile_run_finished | default('') == profile_run_job.folder.path }}"
  block:
    - name: Run the task file
      ansible.builtin.include_tasks:
        file: "{{ profile_run_job.result.tasks }}"
        apply:
          delegate_to: localhost
          become: false
          environment: "{{ dict(profile_run_job.result.withheld | product([''])) | combine(profile_run_job.result.environment) }}"
      vars:
        profile_run_environment: "{{ profile_run_job.result.environment }}"

    - name: Note the success
      ansible.builtin.set_fact:
        profile_run_finished: "{{ profile_run_job.folder.path }}"
  always:
    - name: End the job
      block:
        - name: Give the lease back
          accelfleet.core.internal.profile_step:
            folder: "{{ profile_run_job.folder.path }}"
            playbook: "{{ profile_run_job.folder.playbook }}"
            outcome: "{{ 'success' if profile_run_succeeded else 'failure' }}"
            release: "{{ profile_run_release }}"
            host_store: "{{ accelfleet_store | default(omit, true) }}"
            host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
          register: profile_run_closed
          delegate_to: localhost
          vars:
            ansible_become: false
            ansible_connection: local
            ansible_python_interpreter: "{{ ansible_playbook_python }}"
      always:
        - name: Note how it ended
          ansible.builtin.set_fact:
            profile_run_result: >-
              {{ profile_run_job.result
                 | combine({} if profile_run_succeeded and profile_run_closed is success else profile_run_failure) }}
          vars:
            profile_run_failure:
              failed: true
              code: "{{ profile_run_closed.code | default('refused') }}"
              msg: "{{ profile_run_closed.msg | default('A task of ' ~ profile_run_job.result.tasks ~ ' failed.') }}"
