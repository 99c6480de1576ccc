---
- name: Begin
  block:
    - name: Make a private folder for this job
      accelfleet.core.internal.profile_folder:
        known: "{{ (lookup('ansible.builtin.file', role_path ~ '/defaults/main.yml') | from_yaml).keys() | list }}"
      register: profile_run_folder
  always:
    - name: Note a refusal
      ansible.builtin.set_fact:
        profile_run_result:
          changed: false
          failed: true
          code: "{{ profile_run_folder.code | default('refused') }}"
          msg: "{{ profile_run_folder.msg }}"
      when: profile_run_folder is failed

- name: Work under the profile
  block:
    - name: Take the lease, and run the command if there is one
      accelfleet.core.internal.profile_step:
        folder: "{{ profile_run_folder.path }}"
        playbook: "{{ profile_run_folder.playbook }}"
        host: "{{ inventory_hostname }}"
        base: "{{ playbook_dir }}"
        profile: "{{ omit if profile_run_profile in [none, ''] else profile_run_profile }}"
        command: "{{ omit if profile_run_command in [none, ''] else profile_run_command }}"
        tasks: "{{ omit if profile_run_tasks in [none, ''] else profile_run_tasks }}"
        org: "{{ omit if profile_run_org in [none, ''] else profile_run_org }}"
        repo: "{{ omit if profile_run_repo in [none, ''] else profile_run_repo }}"
        branch: "{{ omit if profile_run_branch in [none, ''] else profile_run_branch }}"
        variant: "{{ omit if profile_run_variant in [none, ''] else profile_run_variant }}"
        test: "{{ omit if profile_run_test in [none, ''] else profile_run_test }}"
        tenant: "{{ omit if profile_run_tenant in [none, ''] else profile_run_tenant }}"
        tenant_cluster: "{{ omit if profile_run_tenant_cluster in [none, ''] else profile_run_tenant_cluster }}"
        count: "{{ omit if profile_run_count in [none, ''] else profile_run_count }}"
        wait: "{{ omit if profile_run_wait in [none, ''] else profile_run_wait }}"
        ttl: "{{ omit if profile_run_ttl in [none, ''] else profile_run_ttl }}"
        timeout: "{{ omit if profile_run_timeout in [none, ''] else profile_run_timeout }}"
        release: "{{ profile_run_release }}"
        env: "{{ omit if profile_run_env in [none, ''] else profile_run_env }}"
        pass_env: "{{ omit if profile_run_pass_env in [none, ''] else profile_run_pass_env }}"
        shared_dir: "{{ omit if profile_run_shared_dir in [none, ''] else profile_run_shared_dir }}"
        kubeconfig: "{{ omit if profile_run_kubeconfig in [none, ''] else profile_run_kubeconfig }}"
        image_format: "{{ omit if profile_run_image_format in [none, ''] else profile_run_image_format }}"
        cluster: "{{ omit if profile_run_cluster in [none, ''] else profile_run_cluster }}"
        image: "{{ omit if profile_run_image in [none, ''] else profile_run_image }}"
        namespace: "{{ omit if profile_run_namespace in [none, ''] else profile_run_namespace }}"
        node_selector: "{{ omit if profile_run_node_selector in [none, ''] else profile_run_node_selector }}"
        limits: "{{ omit if profile_run_limits in [none, ''] else profile_run_limits }}"
        run_as_user: "{{ omit if profile_run_run_as_user in [none, ''] else profile_run_run_as_user }}"
        host_store: "{{ accelfleet_store | default(omit, true) }}"
        host_master_key_file: "{{ accelfleet_master_key_file | default(omit, true) }}"
      register: profile_run_result
      delegate_to: localhost
      vars:
        ansible_become: false
        ansible_connection: local
        ansible_python_interpreter: "{{ ansible_playbook_python }}"

    # A loop variable keeps its value even if the task file uses this role again, for a second profile.
    - name: Go on to the task file
      ansible.builtin.include_tasks: task_file.yml
      loop: "{{ [{'folder': profile_run_folder, 'result': profile_run_result}] if profile_run_result.tasks else [] }}"
      loop_control:
        loop_var: profile_run_job
        label: "{{ profile_run_job.result.tasks }}"
  always:
    - name: Wipe the folder
      accelfleet.core.internal.run_directory:
        wipe: "{{ profile_run_folder.path }}"
      when: profile_run_folder.path is defined  # not if a job inside the task file was refused
