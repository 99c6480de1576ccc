---
argument_specs:
  main:
    short_description: End clusters, and take from their devices all that the roles put there
    description:
      - Nothing is drained, and local volumes are lost.
      - >-
        C(--limit) can choose a part of a cluster only once none of its servers has K3s. An unreachable device fails the
        run only if no device of its cluster answers.
      - >-
        B(What goes from a device,) besides K3s and its files: C(cni0), flannel's interfaces, the pods' namespaces and
        logs, the C(KUBE-), C(FLANNEL-) and C(CNI-) chains, our firewall rules, tunnel and routing, the link to a relay,
        the SSH keys that C(access) admitted, and an adopted node's original files. So do the packages in
        C(/var/lib/accelfleet/installed-packages), with our repositories, keys and holds.
      - >-
        B(What stays:) your own C(registries.yaml), drop-ins and links; mounts under the data folder, and all that is
        not K3s's in a C(data-dir) of your choice; C(CNI-) chains that another network shares; Tailscale; the routing of
        a gateway that other devices are behind; kernels, and packages that yours need; a Raspberry Pi's cgroup flags;
        signing keys that rpm has imported; and firewalld's rules, if it is not running. The C(nvidia) module, K3s's
        ipsets and sysctls, and the routes of C(host-gw) last until a reboot. A device that 0.3.0 or earlier set up has
        no list of packages, and keeps its toolkit and driver.
      - >-
        B(On the controller,) the kubeconfig, its merged context and the store's record go only if they have the
        cluster's certificate authority, and every server was reached. If you set C(onboard_kubeconfig) or
        C(onboard_kubeconfig_merge_into), set it here too. The next C(onboard) takes over a record that stays. Downloads
        and the devices' own records stay.
      - >-
        B(Results) are published as C(reset_clusters). Each cluster lists the hosts that were C(cleaned), C(clean),
        C(unreachable) or C(failed), and what was C(removed) and C(kept) on the controller.
    options:
      reset_confirm:
        description: The name of each cluster in the run, as a list or separated by commas. It is required.
        type: raw
      reset_keep_driver:
        description: Whether an NVIDIA driver that onboarding installed stays, with its repository and holds.
        type: bool
        default: false
      reset_keep_relay:
        description: Whether a gateway behind NAT goes on dialling out. Without its link, only a visit reaches the site.
        type: bool
        default: false
