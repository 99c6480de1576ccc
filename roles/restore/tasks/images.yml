---
- name: Put the release's images in place
  ansible.builtin.import_role: {name: accelfleet.core.k3s, tasks_from: images.yml}
  vars:
    k3s_images_version: "{{ restore_plan.version }}"
    k3s_images_architecture: "{{ restore_part.architecture }}"
    k3s_images_data_dir: "{{ restore_part.data_dir }}"
