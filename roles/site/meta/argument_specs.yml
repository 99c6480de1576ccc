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
      site_relay_via:
        description: >-
          How this run reaches gateways that have a relay_port, but have not dialled in there. With direct, at their own
          address, as from the site's network. With user@host:port, through the relay that they still dial.
        type: str
      site_relay_via_port:
        description: A gateway's port on the relay in site_relay_via, if that is not its relay_port.
        type: raw
      site_undo_seconds:
        description: >-
          A device undoes a change to its firewall, routes or tunnel after this long, unless a fresh login has confirmed
          it. At least 10. With 0 nothing is undone and no fresh login is made, as where each login needs a person.
          Meanwhile the earlier state is in /var/lib/accelfleet-way-back.
        type: int
        default: 120
      site_ssh_timeout:
        description: >-
          Seconds for which a host that does not answer over SSH is tried again. With 0 it is tried once. Ansible's own
          timeout limits each try, and a jump's login to its gateway has 10 s.
        type: int
        default: 0
      site_boot_timeout:
        description: Seconds that a cloud machine gets to let us log in, if it was launched in the last twice that many.
        type: int
        default: 300
      site_reboot_timeout:
        description: Seconds that a host gets to come back from a reboot.
        type: int
        default: 600
      site_package_lock_timeout:
        description: Seconds to wait while another program holds the lock of apt or dnf, as unattended upgrades do.
        type: int
        default: 600
