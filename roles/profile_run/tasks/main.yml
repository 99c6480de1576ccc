---
- name: Refuse a misspelt variable
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ {'used': query('ansible.builtin.varnames', '^profile_run_'),
          'known': lookup('ansible.builtin.file', role_path ~ '/defaults/main.yml') | from_yaml | list}
         | accelfleet.core.decide('misspelt') }}
  register: profile_run_result

- name: Make a private folder for this job
  accelfleet.core.internal.run_directory:
  register: profile_run_folder

- name: Work under the profile
  block:
    - name: Take the lease, and run the command if there is one
      ansible.builtin.import_tasks: begin.yml

    # A loop variable keeps its value even if the task file uses this role again, for a second profile.
    - name: Run the task file if there is one, and give the lease back
      ansible.builtin.include_tasks: task_file.yml
      loop: "{{ [{'folder': profile_run_folder, 'result': profile_run_result}] if profile_run_result.tasks else [] }}"
      loop_control:
        loop_var: profile_run_job
        label: "{{ profile_run_job.result.tasks }}"
  always:
    - name: Wipe the folder
      accelfleet.core.internal.run_directory:
        wipe: "{{ profile_run_folder.path }}"
