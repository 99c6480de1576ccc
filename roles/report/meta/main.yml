---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Write the report of the fleet
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
