---
- name: Read the fleet and write the report
  accelfleet.core.internal.fleet_report:
    # A module starts in the playbook's folder, which is inside the collection. The filter runs where the user is.
    dest: "{{ lookup('accelfleet.core.internal.answer', 'report_dest') | trim | expanduser | realpath }}"
    optional: "{{ report_dest | default('', true) | trim in ['', '~/accelfleet-report'] }}"
    assets: "{{ role_path }}/files"
    clusters: "{{ report_clusters | default(omit, true) }}"
    formats: "{{ report_formats | default(omit, true) }}"
    live: "{{ report_live }}"
    timeout: "{{ report_timeout }}"
    idle_below: "{{ report_idle_below }}"
  register: report_written

- name: The report
  accelfleet.core.internal.show_lines:
    lines: "{{ report_written.lines }}"

- name: Publish the result
  ansible.builtin.set_stats:
    data: >-
      {{ {'report_results': {'files': report_written.files, 'summary': report_written.summary,
                             'attention': report_written.attention}} | accelfleet.core.decide('published') }}
    aggregate: false
