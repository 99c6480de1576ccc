---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Check that each host can join its cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
