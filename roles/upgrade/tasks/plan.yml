---
# Changes nothing but the controller's cache.
- name: Refuse what shows without the API
  accelfleet.core.internal.report_findings:
    findings: "{{ upgrade_survey.findings }}"

- name: Reach the API
  ansible.builtin.import_role: {name: accelfleet.core.site, tasks_from: api.yml}

- name: Plan on the controller
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  block:
    - name: Resolve the version
      accelfleet.core.internal.k3s_release:
        version: "{{ upgrade_survey.request.version }}"
        architectures: []
        release_url: "{{ k3s_release_url }}"
        channel_url: "{{ k3s_channel_url }}"
        cache: "{{ k3s_cache_dir | expanduser | realpath }}"
        run_directory: "{{ site_run.path }}"
        bundle: "{{ upgrade_bundle | expanduser | realpath if upgrade_bundle else omit }}"
      register: upgrade_resolved
      # One cluster at a time, so that the next finds the channel resolved and the binary cached.
      throttle: 1

    - name: Check the cluster, and put its nodes in order
      accelfleet.core.internal.upgrade_plan_info:
        kubeconfig: "{{ _site_kubeconfig }}"
        hosts: "{{ upgrade_survey.hosts }}"
        leader: "{{ inventory_hostname }}"
        servers: "{{ _site_server_states }}"
        version: "{{ upgrade_survey.request.version }}"
        floating: "{{ upgrade_survey.request.floating }}"
        pins: "{{ upgrade_survey.request.pins }}"
        release: "{{ upgrade_resolved.version }}"
        batch: "{{ upgrade_batch }}"
        snapshot: "{{ upgrade_snapshot }}"
        verify: "{{ upgrade_verify }}"
      register: upgrade_planned

    - name: The plan
      accelfleet.core.internal.show_lines:
        lines: "{{ ['==> ' ~ _site_cluster ~ ': ' ~ upgrade_planned.lines[0]] + upgrade_planned.lines[1:] }}"

    - name: Download the binaries
      accelfleet.core.internal.k3s_release:
        version: "{{ upgrade_planned.cluster.version }}"
        architectures: "{{ upgrade_planned.architectures }}"
        release_url: "{{ k3s_release_url }}"
        channel_url: "{{ k3s_channel_url }}"
        cache: "{{ k3s_cache_dir | expanduser | realpath }}"
        run_directory: "{{ site_run.path }}"
        bundle: "{{ upgrade_bundle | expanduser | realpath if upgrade_bundle else omit }}"
      register: upgrade_downloaded
      when: upgrade_planned.architectures | length > 0
      throttle: 1

- name: Note the plan
  accelfleet.core.internal.note:
    cluster: "{{ upgrade_planned.cluster | combine({'binaries': upgrade_downloaded.binaries | default({})}) }}"
    hosts: "{{ upgrade_planned.hosts }}"
    steps: "{{ upgrade_planned.steps }}"
