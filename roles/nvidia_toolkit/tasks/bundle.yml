---
# Changes nothing. Fails a host for which the bundle lacks something, or has a damaged file. Under onboard that
# covers K3s and the charts too, since this is the first step.
- name: Find this host's share of the bundle
  accelfleet.core.internal.bundle_share_info:
    bundle: "{{ k3s_bundle | trim | expanduser | realpath }}"
    run_directory: "{{ site_run.path }}"
    device: "{{ nvidia_toolkit_bundle_device }}"
    version: "{{ _site_notes.version if k3s_plan.needs_binary | default(false) else none }}"
    images: "{{ k3s_plan is truthy and k3s_bundle_images | bool }}"
    charts:
      nvidia: "{{ '' if _site_plan.toolkit_request.foreign else gpu_operator_charts.discrete.version }}"
      jetson: "{{ '' if _site_plan.toolkit_request.foreign else gpu_operator_charts.jetson.version }}"
    packages: "{{ nvidia_toolkit_bundled and nvidia_toolkit_plan.missing | length > 0 }}"
  register: nvidia_toolkit_share
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Refuse a host that would go out for K3s's SELinux policy
  accelfleet.core.internal.report_findings:
    findings:
      - check: bundle
        problem: this host needs k3s-selinux, and a bundle holds no RPMs
        remedy: Install it beforehand, or set k3s_selinux_repo_url to a mirror at the site.
        code: not_found
  when:
    - k3s_plan.config.selinux | default(false)
    - nvidia_toolkit_facts.os.family == 'rhel'
    - "'k3s-selinux' not in nvidia_toolkit_facts.packages"
    - k3s_selinux_repo_url | default('') | urlsplit('hostname') == 'rpm.rancher.io'

- name: See that its packages fit the host
  accelfleet.core.internal.bundle_packages:
    index: "{{ lookup('ansible.builtin.file', nvidia_toolkit_share.package_index, rstrip=false) }}"
    # Which Fabric Manager is known only once the driver is there, but the bundle has only one.
    names: >-
      {{ nvidia_toolkit_plan.missing
         + (['nvidia-fabricmanager'] if nvidia_toolkit_plan.driver_transactions and nvidia_toolkit_plan.start_fabric else []) }}
  when: nvidia_toolkit_share.package_index is not none
