---
- name: Take the lease, and run the command if there is one
  accelfleet.core.internal.profile_step:
    folder: "{{ profile_run_folder.path }}"
    playbook: "{{ profile_run_folder.playbook }}"
    host: "{{ inventory_hostname }}"
    base: "{{ playbook_dir }}"
    profile: "{{ profile_run_profile }}"
    command: "{{ profile_run_command }}"
    tasks: "{{ profile_run_tasks }}"
    org: "{{ profile_run_org }}"
    repo: "{{ profile_run_repo }}"
    branch: "{{ profile_run_branch }}"
    variant: "{{ profile_run_variant }}"
    test: "{{ profile_run_test }}"
    tenant: "{{ profile_run_tenant }}"
    tenant_cluster: "{{ profile_run_tenant_cluster }}"
    release: "{{ profile_run_release }}"
    shared_dir: "{{ profile_run_shared_dir }}"
    kubeconfig: "{{ profile_run_kubeconfig }}"
    image_format: "{{ profile_run_image_format }}"
    cluster: "{{ profile_run_cluster }}"
    image: "{{ profile_run_image }}"
    namespace: "{{ profile_run_namespace }}"
    # A survey's empty answer is no number or dictionary, and must not hide a default.
    count: "{{ omit if profile_run_count in [none, ''] else profile_run_count }}"
    wait: "{{ omit if profile_run_wait in [none, ''] else profile_run_wait }}"
    ttl: "{{ omit if profile_run_ttl in [none, ''] else profile_run_ttl }}"
    timeout: "{{ omit if profile_run_timeout in [none, ''] else profile_run_timeout }}"
    env: "{{ omit if profile_run_env in [none, ''] else profile_run_env }}"
    pass_env: "{{ omit if profile_run_pass_env in [none, ''] else profile_run_pass_env }}"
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
