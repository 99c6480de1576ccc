---
argument_specs:
  main:
    short_description: Give a colleague or a pipeline one kubeconfig for many clusters, or revoke it
    description:
      - The access expires, and is in the store's audit trail with the kind C(access). Where the API is behind SSH,
        their key is admitted for that one forward, under the user C(accelfleet-access), on the server, its gateway
        and its relay. Those need an sshd that reads C(/etc/ssh/sshd_config.d). An open tunnel outlives the key, but
        the token does not.
      - A name has one set of rights on each cluster, as a service account such as C(access.alice.view) in
        C(accelfleet-system). Each run tries the login before it reports it.
      - It publishes C(access_results), with C(kubeconfig), C(ssh_config), C(secret) and C(clusters). Each of those
        has C(name), C(state) (V(granted), V(revoked), V(no_project) or V(failed)), C(role), C(expires), C(tunnel) and
        C(problem). It holds no token.
    options:
      access_name:
        description: The person or pipeline, in letters, digits and hyphens. It is required.
        type: str
      access_role:
        description: >-
          With view they read whole clusters, with their nodes, logs and ConfigMaps, but no Secret. With admin they
          may do anything.
        type: str
      access_project:
        description: In place of access_role. They get what that project's members have, on the clusters that have it.
        type: str
      access_expires:
        description: >-
          A length of time from 10m up, such as 12h or 90d, or a date or time in UTC. By default what they had before,
          else 30d. After a later end is given, the earlier token still works until its own.
        type: raw
      access_ssh_key:
        description: >-
          Their public SSH key, or its .pub file, for APIs behind SSH. By default the one that they had before.
          Without one, they need a login of their own on each host on the way.
        type: str
      access_dest:
        description: >-
          Their kubeconfig. By default ~/.kube/accelfleet/access/NAME.yaml, and under AWX the store's secret
          access-NAME. It keeps the clusters of earlier runs, and a file that holds anything else is refused. If it is
          gone, a new token is issued beside the old one.
        type: str
      access_state:
        description: With absent, their access to the run's clusters is revoked.
        type: str
        default: present
