---
# For a cluster's leader. Changes nothing but the controller's cache.
- name: See who is missing
  ansible.builtin.import_tasks: everyone.yml

- name: Read the wishes
  vars:
    upgrade_own: "{{ upgrade_cluster_hosts | map('extract', hostvars, 'upgrade_asked') | list }}"
    upgrade_servers: "{{ site_servers | map('extract', hostvars) | list }}"
  ansible.builtin.set_fact:
    upgrade_hosts: "{{ upgrade_cluster_hosts | map('extract', hostvars, 'upgrade_host') | list }}"
    upgrade_request: >-
      {{ {'overrides': upgrade_own | map(attribute='override') | list,
          'pins': upgrade_own | map(attribute='pin') | list
                  + upgrade_servers | map(attribute='k3s_version', default='') | list,
          'bundled': upgrade_bundle | length > 0} | accelfleet.core.decide('upgrade_request') }}

- name: Refuse what shows without the API
  accelfleet.core.internal.report_findings:
    findings: >-
      {{ upgrade_request.findings
         + {'hosts': upgrade_hosts, 'servers': site_server_states} | accelfleet.core.decide('upgrade_installations') }}

- name: Reach the API
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: api.yml

- name: Resolve the version
  accelfleet.core.internal.k3s_release:
    version: "{{ upgrade_request.version }}"
    architectures: []
    release_url: "{{ k3s_release_url }}"
    channel_url: "{{ k3s_channel_url }}"
    cache: "{{ k3s_cache_dir | expanduser | realpath }}"
    run_directory: "{{ site_run.path }}"
    bundle: "{{ upgrade_bundle | expanduser | realpath if upgrade_bundle else omit }}"
  register: upgrade_resolved
  # One cluster at a time, so that the next finds the channel resolved and the binary cached.
  throttle: 1
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Check the cluster, and put its nodes in order
  accelfleet.core.internal.upgrade_plan_info:
    kubeconfig: "{{ upgrade_kubeconfig }}"
    hosts: "{{ upgrade_hosts }}"
    servers: "{{ site_server_states }}"
    version: "{{ upgrade_request.version }}"
    floating: "{{ upgrade_request.floating }}"
    pins: "{{ upgrade_request.pins }}"
    release: "{{ upgrade_resolved.version }}"
    batch: "{{ upgrade_batch }}"
    snapshot: "{{ upgrade_snapshot }}"
  register: upgrade_planned
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: The plan
  accelfleet.core.internal.show_lines:
    lines: "{{ ['==> ' ~ site_cluster ~ ': ' ~ upgrade_planned.lines[0]] + upgrade_planned.lines[1:] }}"

- name: Download the binaries
  accelfleet.core.internal.k3s_release:
    version: "{{ upgrade_planned.plan.target }}"
    architectures: "{{ upgrade_planned.architectures }}"
    release_url: "{{ k3s_release_url }}"
    channel_url: "{{ k3s_channel_url }}"
    cache: "{{ k3s_cache_dir | expanduser | realpath }}"
    run_directory: "{{ site_run.path }}"
    bundle: "{{ upgrade_bundle | expanduser | realpath if upgrade_bundle else omit }}"
  register: upgrade_downloaded
  when: upgrade_planned.architectures | length > 0
  throttle: 1
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Note the plan
  ansible.builtin.set_fact:
    upgrade_plan: "{{ upgrade_planned.plan }}"
    upgrade_snapshot_path: "{{ upgrade_planned.plan.snapshot }}"
