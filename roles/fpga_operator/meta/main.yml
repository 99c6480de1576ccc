---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Make a cluster's FPGAs schedulable
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
