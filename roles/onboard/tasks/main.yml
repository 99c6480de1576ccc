---
- name: Connect
  ansible.builtin.import_role:
    name: accelfleet.core.site

- name: Check the variables
  ansible.builtin.import_tasks: check_variables.yml

- name: Forget an earlier outcome
  ansible.builtin.set_fact:
    onboard_done: false
    onboard_failure: {}
    onboard_registered: {}

- name: Onboard each host as far as it goes
  block:
    - name: Show progress
      accelfleet.core.internal.show_lines:
        lines: ["==> Checking the hosts"]
      run_once: true

    - name: Check the hosts
      ansible.builtin.import_role:
        name: accelfleet.core.preflight

    - name: Set up tunnels and routes
      ansible.builtin.import_role:
        name: accelfleet.core.network

    # Before K3s, which then finds the runtime at its first start.
    - name: Install NVIDIA's driver and toolkit
      ansible.builtin.import_role:
        name: accelfleet.core.nvidia_toolkit
      vars:
        nvidia_toolkit_restart_k3s: false

    - name: Install K3s
      ansible.builtin.import_role:
        name: accelfleet.core.k3s

    # Before the GPUs, since finding out why a pod is stuck takes a kubeconfig.
    - name: Deliver the kubeconfig
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: once_per_cluster.yml
      vars:
        site_work: {role: onboard, tasks: kubeconfig.yml}

    - name: Make the GPUs schedulable
      ansible.builtin.import_role:
        name: accelfleet.core.gpu_operator

    - name: Make the FPGAs schedulable
      ansible.builtin.import_tasks: fpgas.yml

    - name: Register and discover the cluster
      ansible.builtin.import_role:
        name: accelfleet.core.site
        tasks_from: once_per_cluster.yml
      vars:
        site_work: {role: onboard, tasks: register.yml}
      when: onboard_register | bool

    - name: Note the success
      ansible.builtin.set_fact:
        onboard_done: true
  rescue:
    - name: Keep the failure for the summary
      ansible.builtin.set_fact:
        onboard_failure: "{{ {'result': ansible_failed_result} | accelfleet.core.decide('failure') }}"

- name: Disconnect
  ansible.builtin.import_role:
    name: accelfleet.core.site
    tasks_from: disconnect.yml

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  run_once: true

- name: Fail the hosts that were not onboarded
  accelfleet.core.internal.report_findings:
    findings:
      - check: not onboarded
        problem: see the summary above
        remedy: ""
        code: "{{ onboard_failure.code }}"
  when: not onboard_done
