---
# A module would take a relative path from the playbook's folder, which is inside the collection.
onboard_own_file: "{{ (onboard_kubeconfig or '~/.kube/accelfleet/' ~ _site_cluster ~ '.yaml') | expanduser | realpath }}"
onboard_sealed: "{{ not onboard_kubeconfig and {'path': onboard_own_file} | accelfleet.core.decide('would_vanish') }}"
onboard_files: "{{ ([] if onboard_sealed else [onboard_own_file]) + onboard_users_files }}"
onboard_users_files: "{{ [onboard_kubeconfig_merge_into | expanduser | realpath] if onboard_kubeconfig_merge | bool else [] }}"
