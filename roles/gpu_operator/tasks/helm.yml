---
# Installs gpu_operator_releases from the controller. The fpga_operator role uses it too, and since its release may
# hold a licence, gives it again in gpu_operator_plain_releases without that, and named as its chart is.
- name: Find or download Helm
  accelfleet.core.internal.helm_program:
    version: "{{ gpu_operator_helm_version }}"
    url: "{{ gpu_operator_helm_url }}"
    cache: "{{ gpu_operator_cache_dir | expanduser | realpath }}"
    bundle: "{{ k3s_bundle | trim | expanduser | realpath if k3s_bundle | default(none) else omit }}"
    releases: "{{ gpu_operator_plain_releases | default(gpu_operator_releases) }}"
    images: "{{ k3s_bundle_images | default(true) }}"
  register: gpu_operator_helm
  throttle: 1

- name: Install the charts
  vars:
    gpu_operator_due: "{{ gpu_operator_releases | selectattr('name', '==', item) | first }}"
    gpu_operator_archive: "{{ gpu_operator_helm.charts[gpu_operator_index] | default(none) }}"
  accelfleet.core.internal.timed:
    module: kubernetes.core.helm
    options:
      binary_path: "{{ gpu_operator_helm.path }}"
      kubeconfig: "{{ _site_kubeconfig }}"
      release_name: "{{ item }}"
      release_namespace: "{{ gpu_operator_due.namespace | default(item) }}"
      chart_ref: "{{ gpu_operator_archive or gpu_operator_due.chart | default(item) }}"
      chart_repo_url: "{{ omit if gpu_operator_archive else gpu_operator_due.repo | default(omit, true) }}"
      chart_version: "{{ gpu_operator_due.version }}"
      release_values: "{{ gpu_operator_due.chart_values }}"
  environment:
    # The module copies the kubeconfig to a temporary file.
    TMPDIR: "{{ site_run.path }}"
  loop: "{{ gpu_operator_releases | map(attribute='name') | list }}"
  loop_control:
    index_var: gpu_operator_index
  register: gpu_operator_release
  failed_when: gpu_operator_release is failed or gpu_operator_release.status.status != 'deployed'
  no_log: "{{ gpu_operator_releases | selectattr('chart_values.license', 'defined') | list | length > 0 }}"
