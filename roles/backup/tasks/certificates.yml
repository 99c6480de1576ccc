---
- name: Read the certificates
  accelfleet.core.internal.k3s_certificates:
    role: "{{ site_role }}"
    data_dir: "{{ backup_k3s.data_dir }}"
  register: backup_certificates

- name: Note those that expire soon
  ansible.builtin.set_fact:
    backup_expiring: >-
      {{ {'files': backup_certificates.certificates, 'days': backup_certificate_days | int, 'now': now().timestamp()}
         | accelfleet.core.decide('expiring_certificates') }}
