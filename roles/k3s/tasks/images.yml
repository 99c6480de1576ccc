---
# Puts this host's archives from k3s_bundle where K3s imports them, at its start or as they appear.
# Takes k3s_images_version, k3s_images_architecture and k3s_images_data_dir, and needs preflight's variables.yml.
- name: Find this host's images in the bundle
  accelfleet.core.internal.bundle_share_info:
    bundle: "{{ k3s_bundle | trim | expanduser | realpath }}"
    run_directory: "{{ site_run.path }}"
    device: "{{ nvidia_toolkit_bundle_device | combine({'architecture': k3s_images_architecture}) }}"
    version: "{{ k3s_images_version }}"
    running: "{{ _site_facts.k3s.version }}"
    images: "{{ k3s_bundle_images | default(true) }}"
  register: k3s_images_share
  delegate_to: localhost
  vars:
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: See which archives the host lacks
  accelfleet.core.internal.k3s_image_archives:
    data_dir: "{{ k3s_images_data_dir }}"
    archives: "{{ k3s_images_share.archives }}"
    version: "{{ k3s_images_version }}"
    running: "{{ _site_facts.k3s.version }}"
  register: k3s_images_there

- name: Copy the image archives
  accelfleet.core.internal.upload:
    src: "{{ item.src }}"
    dest: "{{ item.dest }}"
    mode: "0600"
  loop: "{{ [] if ansible_check_mode else k3s_images_there.missing }}"
  loop_control:
    label: "{{ item.dest | basename }}"
