---
galaxy_info:
  author: The accelfleet.core maintainers
  description: Connect to a site's hosts, with the keys from its Secrets
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
# The other roles call it many times in one play.
allow_duplicates: true
