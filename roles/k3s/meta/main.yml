---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Install K3s and join the agents to their server
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
