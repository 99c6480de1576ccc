---
- name: Add the repository
  ansible.builtin.yum_repository:
    name: "{{ nvidia_toolkit_source.name }}"
    description: "{{ nvidia_toolkit_source.name }}"
    baseurl: "{{ nvidia_toolkit_source.url }}"
    gpgkey: "{{ nvidia_toolkit_source.key_url }}"
    gpgcheck: "{{ nvidia_toolkit_source.signs_packages }}"
    repo_gpgcheck: "{{ not nvidia_toolkit_source.signs_packages }}"
