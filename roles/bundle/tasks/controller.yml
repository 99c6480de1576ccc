---
- name: Gather
  when: bundle_gather | bool
  block:
    - name: Show progress
      accelfleet.core.internal.show_lines:
        lines: ["==> Filling {{ bundle_folder }}, which can take an hour the first time"]

    - name: Read the add-ons of all clusters
      accelfleet.core.internal.addons_read:
        for_bundle: true
      register: bundle_of_addons

    - name: Gather K3s
      accelfleet.core.internal.bundle_gather:
        part: k3s
        <<: &gather
          dest: "{{ bundle_folder }}"
          devices: "{{ ansible_play_hosts | map('extract', hostvars) | map(attribute='bundle_device', default={}) | select | list }}"
          origins:
            release_url: "{{ k3s_release_url }}"
            channel_url: "{{ k3s_channel_url }}"
            helm_url: "{{ gpu_operator_helm_url }}"
            helm_version: "{{ gpu_operator_helm_version }}"
          variables:
            k3s_version: "{{ k3s_version }}"
            k3s_versions: "{{ bundle_k3s_versions }}"
            architectures: "{{ bundle_architectures }}"
            systems: "{{ bundle_systems }}"
            accelerators: "{{ bundle_accelerators }}"
            kernels: "{{ bundle_kernels }}"
            extra_images: "{{ bundle_extra_images }}"
            cuda_image: "{{ verify_cuda_image }}"
            packages: "{{ bundle_packages | bool }}"
            extra_packages: "{{ bundle_extra_packages }}"
            apt_sources: "{{ bundle_apt_sources }}"
            controllers: "{{ bundle_controllers }}"
            toolkit: "{{ nvidia_toolkit_sources }}"
            charts: {nvidia: "{{ gpu_operator_charts.discrete }}", jetson: "{{ gpu_operator_charts.jetson }}"}
            fpga: "{{ fpga_operator_settings }}"
      register: bundle_of_k3s

    # Before the add-ons, which may name only the models that the bundle has.
    - name: Gather the models
      accelfleet.core.internal.bundle_models:
        dest: "{{ bundle_folder }}"
        models: "{{ bundle_models }}"
        start: "{{ '.' | realpath }}"
      register: bundle_of_models
      when: bundle_models is truthy

    - name: Gather Helm, the charts and the images
      accelfleet.core.internal.bundle_gather:
        <<: *gather
        part: operators
        addons: "{{ bundle_of_addons.path or omit }}"
      register: bundle_of_operators

    - name: Gather the packages
      accelfleet.core.internal.bundle_gather:
        <<: *gather
        part: packages
      register: bundle_of_packages

- name: Push the images
  accelfleet.core.bundle_push:
    cluster: "{{ item }}"
    bundle: "{{ bundle_folder }}"
    replace: "{{ bundle_push_replace }}"
  loop: "{{ {'value': bundle_push_to} | accelfleet.core.decide('items') }}"
  register: bundle_pushed

- name: Sum up
  vars:
    bundle_of_all: "{{ [bundle_of_k3s, bundle_of_operators, bundle_of_models, bundle_of_packages] | reject('skipped') | list }}"
  ansible.builtin.set_fact:
    bundle_summary: >-
      {{ {'path': bundle_folder,
          'parts': bundle_of_all if bundle_gather | bool else [],
          'pushes': bundle_pushed.results | default([]),
          'check_mode': ansible_check_mode} | accelfleet.core.decide('bundle_summary') }}

- name: Publish the result
  ansible.builtin.set_stats:
    data: "{{ {'bundle_results': bundle_summary.results} | accelfleet.core.decide('published') }}"
    aggregate: false

- name: Summary
  accelfleet.core.internal.show_lines:
    lines: "{{ bundle_summary.lines }}"
