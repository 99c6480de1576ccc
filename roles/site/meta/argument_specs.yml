---
argument_specs:
  main:
    short_description: Connect to a site's hosts, with the keys from its Secrets
    description: >-
      The other roles call it. Put it first in a play of your own whose hosts have their SSH keys in Secrets.
    options:
      site_forget_host_keys:
        description: >-
          Under AWX, the hosts that were re-imaged, as a list or as text. Their stored SSH host keys are forgotten,
          and the keys that this run meets are stored.
        type: raw
      site_undo_seconds:
        description: >-
          A device undoes a change to its firewall, routes or tunnel after this long, unless a fresh login has confirmed
          it. At least 10. With 0 nothing is undone and no fresh login is made, as where each login needs a person.
        type: int
        default: 120
