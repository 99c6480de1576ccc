---
# Nothing here may refuse a value: Ansible checks it before the first task, so profile_run_result would stay as the
# previous job left it. The module profile_step checks them.
argument_specs:
  main:
    short_description: Run a command or a task file under a cluster profile
    options:
      profile_run_profile:
        description: The cluster profile. It is required.
        type: str
      profile_run_command:
        description: "The command: a text for /bin/sh, or a list of words. It starts in the playbook's folder."
        type: raw
      profile_run_tasks:
        description: A task file, in place of a command. A relative path starts at the playbook, here and below.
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
        description: How long the lease lasts after its last renewal. At least 4 s.
        type: str
        default: 5m
      profile_run_timeout:
        description: How long the command or the task file may take. At most 30 days.
        type: str
        default: 4h
      profile_run_release:
        description: "What the resources become: free, dirty or dirty_on_failure."
        type: str
        default: free
      profile_run_env:
        description: More environment variables. They show at -vvv, so keep secrets in the profile.
        type: raw
      profile_run_pass_env:
        description: Names of the controller's environment variables that the job gets, beyond PATH and a few others.
        type: raw
      profile_run_shared_dir:
        description: A folder for SHARED_DIR, which is kept. By default, a private one that is wiped.
        type: str
      profile_run_kubeconfig:
        description: A file for KUBECONFIG. By default, the secret's key kubeconfig, if it has one.
        type: str
      profile_run_image_format:
        description: IMAGE_FORMAT. By default, the profile's.
        type: str
      profile_run_cluster:
        description: A registered cluster on which to run the command as a pod.
        type: str
      profile_run_image:
        description: That pod's image.
        type: str
      profile_run_namespace:
        description: That pod's namespace.
        type: str
      profile_run_node_selector:
        description: Labels that the pod's node must have.
        type: raw
      profile_run_limits:
        description: The limits of the pod's step, by resource, such as nvidia.com/gpu or memory.
        type: raw
      profile_run_run_as_user:
        description: The user id of the pod's step. By default, the image's.
        type: raw
