---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Install NVIDIA's driver and container toolkit
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
