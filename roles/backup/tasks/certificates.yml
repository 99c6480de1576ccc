---
- name: Get the certificates
  accelfleet.core.internal.k3s_certificates:
    role: "{{ _site_role }}"
    data_dir: "{{ _site_facts.k3s.data_dir }}"
    renew: "{{ backup_renewing | default(false) }}"
    timeout: "{{ backup_timeout }}"
    settle: "{{ k3s_settle_seconds | default(omit) }}"
    defer: "{{ site_turn.hosts | length > ansible_forks }}"
  register: backup_certificates

# With more hosts than forks, all start first and then settle together.
- name: See K3s stay in service
  accelfleet.core.internal.k3s_service:
    role: "{{ _site_role }}"
    data_dir: "{{ _site_facts.k3s.data_dir }}"
    timeout: "{{ backup_timeout }}"
    settle: "{{ k3s_settle_seconds | default(omit) }}"
    wait_only: true
  when: backup_certificates.settling

- name: Note those that expire soon
  accelfleet.core.internal.note:
    host:
      expiring: >-
        {{ {'files': backup_certificates.certificates, 'days': backup_certificate_days | int, 'now': now().timestamp()}
           | accelfleet.core.decide('expiring_certificates') }}
      may_renew: "{{ backup_renew_certificates | bool }}"
      renewed: "{{ backup_renewing | default(false) }}"
