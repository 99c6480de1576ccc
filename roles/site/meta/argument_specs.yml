---
argument_specs:
  main:
    short_description: Connect to a site's hosts, with the keys from its Secrets
    description: >-
      The other roles call it. Put it first in a play of your own whose hosts have their SSH keys in Secrets.
    options: {}
