---
- name: Stage the images
  ansible.builtin.import_role: {name: accelfleet.core.k3s, tasks_from: images.yml}
  vars:
    k3s_images_version: "{{ _site_notes.version }}"
    k3s_images_architecture: "{{ upgrade_node.architecture }}"
    k3s_images_data_dir: "{{ upgrade_k3s.data_dir }}"
