---
# Nothing here may refuse a value: Ansible checks it before the first task, so profile_run_result would stay as the
# previous job left it. The module profile_step checks them.
argument_specs:
  main:
    short_description: Run a command or a task file under a cluster profile
    description:
      - It sets C(profile_run_result), with C(lease), C(ip_lease), C(environment), C(rc), and the last 262,144
        characters of C(stdout) and C(stderr). A failure adds C(msg) and C(code), which is V(refused) for a status
        other than 0, a failed task or an evicted pod. Only a setting that Ansible cannot evaluate leaves the previous
        result in place.
      - Check mode checks the owner, the pool, the secret and what a VPN needs, and takes no lease. The store is
        chosen by C(accelfleet_store) and C(accelfleet_master_key_file), by C(module_defaults), or by the environment.
      - On the controller, a VPN's script has PID and mount namespaces of its own, with a private C(/tmp) and
        C(/logs), so C(kill 1) works as in a pod. With user namespaces, the command sees itself as root but has only
        your rights.
    options:
      profile_run_profile:
        description: The cluster profile. It is required.
        type: str
      profile_run_command:
        description: "The command: a text for /bin/sh, or a list of words. It starts in the playbook's folder."
        type: raw
      profile_run_tasks:
        description:
          - A task file, in place of a command. A relative path starts at the playbook, here and below.
          - After Ctrl-C, a syntax error, an unknown module or C(end_play), the lease is left to expire. A task that
            pauses between retries or items can start again after it was stopped.
          - The file may use this role for a second profile. That inherits the settings, so set this one to null for a
            command.
        type: str
      profile_run_org:
        description: The organisation that the job belongs to. It is required, but for a Konflux tenant.
        type: str
      profile_run_repo:
        description: The job's repository in that organisation.
        type: str
      profile_run_branch:
        description: The job's branch. It decides on IP pools, and on a set's exceptions.
        type: str
      profile_run_variant:
        description: The job's variant, for a set's exceptions.
        type: str
      profile_run_test:
        description: The job's name, for a set's exceptions.
        type: str
      profile_run_tenant:
        description: The job's Konflux tenant, in place of an organisation.
        type: str
      profile_run_tenant_cluster:
        description: The Konflux cluster that the tenant runs on.
        type: str
      profile_run_count:
        description: How many resources to lease, all or none.
        type: raw
        default: 1
      profile_run_wait:
        description: How long to wait in the queue for them, as 90, 10m or 1h30m.
        type: str
        default: 30m
      profile_run_ttl:
        description:
          - How long the lease lasts after its last renewal. At least 4 s.
          - It is renewed every quarter of this, and at least every 30 s. If the store stays away, the job is stopped
            a quarter of this before the lease ends, 60 s at most.
          - A pod that the controller cannot reach is stopped within half of this, 60 s at most, and deleted as long
            after that. So with a short one, a short outage of the API server ends the job. Below a minute, the pod's
            10 s to exit may outlast the lease.
        type: str
        default: 5m
      profile_run_timeout:
        description:
          - How long the command or the task file may take. At most 30 days.
          - That includes the wait for a pod's VPN.
        type: str
        default: 4h
      profile_run_release:
        description: "What the resources become: free, dirty or dirty_on_failure. The last two also hold on expiry."
        type: str
        default: free
      profile_run_env:
        description: More environment variables. They show at -vvv, so keep secrets in the profile.
        type: raw
      profile_run_pass_env:
        description:
          - Names of the controller's environment variables that the job gets, beyond PATH and a few others.
          - A play's own C(environment) must be named here too.
        type: raw
      profile_run_shared_dir:
        description:
          - A folder for SHARED_DIR, which is kept. By default, a private one that is wiped.
          - A pod starts with a copy of its files.
        type: str
      profile_run_kubeconfig:
        description: A file for KUBECONFIG. By default, the secret's key kubeconfig, if it has one.
        type: str
      profile_run_image_format:
        description: IMAGE_FORMAT. By default, the profile's.
        type: str
      profile_run_cluster:
        description:
          - A registered cluster on which to run the command as a pod.
          - The pod belongs to a Job with no retries, and has no service account token. The profile's files are in
            C(/var/run/secrets/ci.openshift.io/cluster-profile). The last 10,000 lines of its log, with both streams,
            become C(stdout).
          - With the purpose C(events), the role can tell why a quota refused the pod.
        type: str
      profile_run_image:
        description: That pod's image.
        type: str
      profile_run_namespace:
        description:
          - That pod's namespace.
          - The cluster's pull secret is used if the store knows that it is there. In a project, the pod selects the
            pool and a granted model itself.
        type: str
      profile_run_node_selector:
        description: Labels that the pod's node must have.
        type: raw
      profile_run_limits:
        description: The limits of the pod's step, by resource, such as nvidia.com/gpu or memory.
        type: raw
      profile_run_run_as_user:
        description:
          - The user id of the pod's step. By default, the image's.
          - With any but 0 and no VPN, the pod meets Pod Security's level C(restricted).
        type: raw
