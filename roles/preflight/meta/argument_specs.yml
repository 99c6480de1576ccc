---
argument_specs:
  main:
    short_description: Check that each host can join its cluster
    description: >-
      Reports all findings, each with a remedy, before anything changes. Its only change is to mend a Raspberry Pi's
      cgroups.
    options:
      preflight_allow_reboot:
        description: Whether a host may be rebooted, for a Raspberry Pi's cgroups or to get rid of nouveau.
        type: bool
        default: false
      preflight_min_disk_gib:
        description: The free space that K3s's data folder needs, in GiB.
        type: float
        default: 4
      preflight_max_clock_skew:
        description: How far a host's clock may be from the controller's, in seconds.
        type: float
        default: 120
