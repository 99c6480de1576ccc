---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Roll a new MIG layout over a cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
