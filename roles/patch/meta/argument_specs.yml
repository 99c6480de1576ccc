---
argument_specs:
  main:
    short_description: Update system packages, kernels and the NVIDIA driver, node by node
    description:
      - >-
        It also reads the k3s role's k3s_bundle, k3s_proxy, k3s_start_timeout and k3s_settle_seconds, the site role's
        site_reboot_timeout and site_package_lock_timeout, and the verify role's variables.
      - >-
        All variables but C(patch_batch) and C(patch_verify) may differ by host.
      - >-
        B(The driver) and Fabric Manager are installed in one transaction, on a drained node with the GPU Operator's
        pods paused, and are held again. A branch that has dropped one of the host's cards is refused. A driver from
        other packages is kept back if Fabric Manager would not move with it, or with C(patch_reboot: never). One that
        has passed C(verify) stays, even if its wave then fails its soak.
      - >-
        B(Kernels.) With apt, a host that has DKMS also gets a new kernel's headers. A kernel or driver that an earlier
        update left unloaded also calls for a reboot. If the boot loader passes over a newer kernel, the summary says
        so, and the node is not rebooted for it again.
      - >-
        B(Progress) is kept in the Node's annotation C(accelfleet.io/turn), in its labels C(nvidia.com/gpu.deploy.*),
        which read C(paused-by-accelfleet), and in C(/var/lib/accelfleet/previous-driver) and
        C(/run/accelfleet-reboot-due). A later run takes up the held nodes first, also outside the window. An install
        continues if the controller is lost, and one that a power cut ended is repaired.
      - >-
        B(Results) are published as C(patch_results). Each of its C(clusters) has why it was C(left), and C(hosts). A
        host's C(state) is C(patched), C(unchanged), C(pending), C(skipped) or C(failed). It also has C(packages) with
        C(name), C(before) and C(after), C(kept_back), C(driver), C(rebooted), C(reboot_due), and C(failure) with C(msg)
        and C(code).
    options:
      patch_packages:
        description: >-
          Which of the system's packages are updated, the kernel among them. With apt, a security update is one from a
          source with security in its address or suite. With dnf, it has an advisory.
        type: str
        choices: [security, all, none]
        default: security
      patch_driver:
        description: >-
          A branch such as 595, which means its newest version, or a version such as 595.91.07. Unset, the driver that onboard
          installed stays.
        type: raw
      patch_reboot:
        description: When a node is rebooted. A new driver cannot do without.
        type: str
        choices: [if_needed, always, never]
        default: if_needed
      patch_batch:
        description: >-
          How many agents are patched at once, as a number or as a percentage such as 25%. Ansible's forks cap it.
        type: raw
        default: 1
      patch_drain:
        description: >-
          Whether a node is drained for its reboot: always, never, or auto, which spares a node whose pods no other node could take.
        type: raw
        default: auto
      patch_drain_timeout:
        description: The seconds that a node's drain may take.
        type: int
        default: 600
      patch_drain_emptydir:
        description: Whether a drain may evict pods with an emptyDir on disk. Those in kube-system it always may.
        type: bool
        default: false
      patch_drain_bare_pods:
        description: Whether a drain may evict pods that no controller starts again.
        type: bool
        default: false
      patch_ready_timeout:
        description: The seconds that a node gets, once K3s has started, to be Ready with the accelerators that it had.
        type: int
        default: 600
      patch_verify:
        description: Whether a node must pass verify before it is let go, and before the next begins.
        type: bool
        default: true
