---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Take hosts to GPU-ready K3s clusters
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
