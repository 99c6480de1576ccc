---
argument_specs:
  main:
    short_description: Set AWX up to run the playbooks
    description:
      - It logs in to AWX with CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN.
      - It makes the project, the execution environment, the credentials C(store) and C(backup key) with their types,
        the job templates, the workflow and the schedules. The inventories C(devices) and C(cluster nodes) are read
        from the hub before each job, and C(controller) is empty, for playbooks that need no device.
      - Check mode stops comparing at the first objects that are missing, and does not look at the project's
        playbooks.
      - The playbooks notice AWX by E(AWX_PRIVATE_DATA_DIR) or E(INVENTORY_UPDATE_ID). In a survey, a switch is
        V(true) or V(false), and neither it nor a number can be empty.
    options:
      awx_project_url:
        description: The git URL from which AWX clones this collection, or your fork of it. It is required.
        type: str
      awx_project_branch:
        description: Its tag, branch or commit. By default, the default branch.
        type: str
      awx_image:
        description:
          - The image that was built from execution-environment.yml. It is required.
          - That has AlmaLinux 9, ansible-core 2.19, every cloud's libraries, ssh, skopeo and apt. Jobs download Helm,
            and get the collection from the project.
          - An image of your own that installs the collection gets its needs from C(meta/execution-environment.yml).
            With ansible-core 2.18 it must install the collection, or inventory syncs do not find it.
        type: str
      awx_organization:
        description: The organization, which must exist.
        type: str
        default: Default
      awx_prefix:
        description: What every name in AWX starts with. Another one makes a second set, for another hub.
        type: str
        default: accelfleet
      awx_store:
        description:
          - The hub, as kubernetes://NAMESPACE. With it, the role makes the credential and keeps it up to date.
          - Leave it out to keep the key and the kubeconfig off this machine. The run then stops after the credential
            type, and goes on once you have made the credential C(accelfleet store) in AWX.
          - The role compares a fingerprint in the credential's description, so it does not notice a secret that was
            edited in AWX.
        type: str
      awx_store_kubeconfig:
        description: The file of the hub's kubeconfig for that credential. With none, jobs use their pod's service account.
        type: str
      awx_master_key_file:
        description: The file of the master key for it. By default, the key that the modules would use.
        type: str
      awx_check_hub:
        description: Open the hub with that kubeconfig and key first. Turn it off where only AWX reaches the hub.
        type: bool
        default: true
      awx_lasting_paths:
        description:
          - The jobs' mounts that outlive them, for that credential. Scheduled backups go into the first.
          - Jobs get them as E(ACCELFLEET_LASTING_PATHS), separated by colons.
        type: raw
        default: []
      awx_machine_credential:
        description:
          - A Machine credential in AWX, for devices whose SSH keys are not in the store.
          - Every template gets it, as any job may reach a cluster through its gateway. Its key is tried beside the
            inventory's, and a device's C(username) wins over its own.
        type: str
      awx_extra_credentials:
        description: Further credentials in AWX for every job, such as a cloud's or a vault's.
        type: raw
        default: []
      awx_project_credential:
        description: A Source Control credential in AWX, for a private repository.
        type: str
      awx_image_credential:
        description: A Container Registry credential in AWX, for a private image.
        type: str
      awx_instance_group:
        description: The instance or container group that runs the jobs. By default, AWX chooses.
        type: str
      awx_discovery_minutes:
        description: The minutes between discoveries. With more than 4, GPU hours can miss deleted pods.
        type: int
        default: 3
      awx_record_telemetry:
        description: Have each scheduled discovery record the GPUs' use and hours.
        type: bool
        default: true
      awx_status_minutes:
        description: The minutes between runs of the playbook status.
        type: int
        default: 15
      awx_status_secret:
        description: The name of a secret in the hub whose values are Apprise's URLs. Those runs tell each of changes.
        type: str
      awx_catalog_hours:
        description: The hours between refreshes of the catalogs.
        type: int
        default: 12
      awx_autoscale_clusters:
        description:
          - The clusters to autoscale on a schedule. One that is no longer listed loses its schedule.
          - So does any other schedule whose name starts with the prefix and C(autoscale). Each cluster needs an
            autoscale policy first.
        type: raw
        default: []
      awx_autoscale_minutes:
        description: The minutes between a cluster's autoscale runs.
        type: int
        default: 5
      awx_approval_hours:
        description: The hours that a plan waits for its approval.
        type: int
        default: 24
      awx_backup_hours:
        description: The hours between backups of the clusters and the hub.
        type: int
        default: 24
      awx_backup_keep:
        description:
          - How many scheduled backups of each cluster, and of the hub, stay.
          - They have the label C(scheduled), so those that you take yourself are not counted.
        type: int
        default: 14
      awx_backup_key_file:
        description:
          - The file of the key that backups are sealed to. By default, ~/.config/accelfleet/backup.key.
          - If only AWX has a key, it is left as it is, and if neither has, the run stops. It also stops if the file
            lacks a key that AWX has, since older backups need that one. Put both into the file, the new one last.
        type: str
      awx_send_backup_key:
        description: Give AWX that key. Without it, jobs seal to the inventory's backup_recipients, and cannot restore.
        type: bool
        default: true
      awx_timeout_minutes:
        description:
          - By a job template's name without the prefix, the minutes after which AWX ends its job. 0 is never.
          - The defaults are 30 for discover and status; 60 for access, report and repartition plan; 120 for verify,
            diagnose, refresh catalogs and check certificates; 240 for autoscale; 360 for repair, backup, restore and
            reset; and 1440 for the others.
        type: dict
        default: {}
