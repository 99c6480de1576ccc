---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Prove a cluster's nodes by running pods on them
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
