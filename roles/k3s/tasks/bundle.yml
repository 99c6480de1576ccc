---
- name: Put the bundle's images in place
  ansible.builtin.import_tasks: images.yml
  vars:
    k3s_images_version: "{{ _site_notes.version if k3s_plan.needs_binary else k3s_facts.k3s.version }}"
    k3s_images_architecture: "{{ k3s_plan.architecture }}"
    k3s_images_data_dir: "{{ k3s_plan.data_dir }}"
