---
argument_specs:
  main:
    short_description: Keep Helm charts and manifests on the clusters
    description:
      - Installs those that differ, waits until they are ready, and takes a change back that fails. Ready means that
        Deployments, StatefulSets and DaemonSets have rolled out, Jobs have finished, and any C(Ready) condition is
        true. An unchanged add-on that is not ready within 30 s fails the playbook addons, while onboard only says
        why. One run at a time works on a cluster.
      - An add-on is refused if the API server would drop one of its pods' volumes, as it does an image volume before
        Kubernetes 1.35. What a webhook removes or replaces does not count. A dry run shows this before any add-on is
        changed, and for manifests in check mode too. Where no dry run is possible, the change is taken back. Pods that
        an operator makes from a custom resource are not checked.
      - Manifests of only Namespaces, Secrets, ConfigMaps, accounts, roles, CRDs, volumes and classes go first. The
        charts follow, and then the other manifests, each in the order of its list.
      - It publishes C(addons_results), with C(left), C(failed) and C(addons) for each cluster. Each add-on has
        C(name), C(kind), C(namespace), C(version), C(problem), an C(action) (V(install), V(upgrade), V(mend),
        V(remove) or null) and a C(state) (V(ready), V(applied), V(not_ready), V(due), V(rolled_back), V(failed),
        V(removed) or V(unlisted)).
    options:
      addons_charts:
        description: >-
          A list of charts, with the keys below. Every variable whose name starts with addons_charts adds to it, in
          the order of those names, and an item without a chart amends the one of its name. Each is read on the first
          host that has it, servers first. This one, addons_manifests and the settings are read on the first server.
        # Ansible's own check of a list would quote it.
        type: raw
        default: []
        options:
          name:
            description: The release's name, in up to 53 small letters, digits and hyphens. It is required.
            type: str
          chart:
            description: >-
              A name in repo, an C(oci://) reference, an archive's URL, or a folder or archive on the controller. A
              local chart needs its dependencies in its C(charts/) folder.
            type: str
          repo:
            description: An C(https://), C(http://) or C(oci://) repository.
            type: str
          version:
            description: One version, and no range. By default the newest at the first install, which then stays.
            type: str
          namespace:
            description: It is made if it is missing. By default the name.
            type: str
          values:
            description: The chart's values.
            type: dict
          username:
            description: For a private repository. C(helm registry login) works too.
            type: str
          password:
            description: The password of that user.
            type: str
          plain_http:
            description: Whether the registry has no TLS.
            type: bool
          needs:
            description: The names of the add-ons that go before it.
            type: raw
          timeout:
            description: Seconds to become ready. By default addons_timeout.
            type: int
          wait:
            description: With false, only a refusal by Helm or the API is a failure.
            type: bool
          take_over:
            description: >-
              With true, it replaces a release or objects that someone else made, which otherwise fail the cluster
              with C(conflict). If the change fails, they go back to how their owner had them.
            type: bool
          show_values:
            description: >-
              With true, the diff shows text too, except a Secret's data, URLs with a login, and all under a key such
              as password, token or key. What a diff hides is also masked in error messages.
            type: bool
          images_in_bundle:
            description: With false, a bundle does not carry its images.
            type: bool
      addons_manifests:
        description: >-
          A list of manifests, with the keys below and a chart's needs, timeout, wait, take_over, show_values and
          images_in_bundle. Every variable whose name starts with addons_manifests adds to it. An object that is gone
          or whose fields were edited is applied again, and fields that others have added stay.
        type: raw
        default: []
        options:
          name:
            description: As for a chart. The Secret C(kube-system/accelfleet-addon-NAME) keeps its last working objects.
            type: str
          src:
            description: >-
              A file or a folder of files, which may be in a vault. A relative path is looked for beside the
              inventory, beside a playbook of your own, and in the folder that you run in.
            type: str
          template:
            description: In place of src, the same as Jinja, with the inventory's variables and no facts.
            type: str
          namespace:
            description: For the objects that name none. It is made if it is missing. By default C(default).
            type: str
      addons_prune:
        description: Whether to remove the add-ons of ours that are no longer listed.
        type: bool
        default: false
      addons_timeout:
        description: Seconds that an add-on gets to become ready, unless it has a timeout of its own.
        type: int
        default: 300
      addons_settle:
        description: Seconds that a changed add-on must then stay ready.
        type: int
        default: 5
