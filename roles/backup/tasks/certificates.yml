---
- name: Get the certificates
  accelfleet.core.internal.k3s_certificates:
    role: "{{ _site_role }}"
    data_dir: "{{ _site_facts.k3s.data_dir }}"
    renew: "{{ backup_renewing | default(false) }}"
    timeout: "{{ backup_timeout }}"
  register: backup_certificates

- name: Note those that expire soon
  accelfleet.core.internal.note:
    host:
      expiring: >-
        {{ {'files': backup_certificates.certificates, 'days': backup_certificate_days | int, 'now': now().timestamp()}
           | accelfleet.core.decide('expiring_certificates') }}
      may_renew: "{{ backup_renew_certificates | bool }}"
      renewed: "{{ backup_renewing | default(false) }}"
