---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Run a command or a task file under a cluster profile
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
allow_duplicates: true
