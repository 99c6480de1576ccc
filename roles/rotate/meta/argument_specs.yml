---
argument_specs:
  main:
    short_description: Change a cluster's tokens, the key of its Secrets, its certificates or our SSH key
    description:
      - Backs up, restarts the servers one at a time, and ends with verify. Pods keep running. What a killed run left
        unfinished is finished first, whatever is asked.
      - It publishes C(rotate_results). Each of its C(clusters) has what was C(rotated), C(unfinished) and C(skipped),
        its C(backups), why it was C(left), and who C(failed). Its C(ssh_keys) say how each key stands. No token or
        private key is in a result, a log or a command line.
    options:
      rotate_secrets:
        description:
          - What to change, as a list or as text.
          - V(tokens) are the servers' and the agents'. One server restarts three times, and every other node once. An
            adopted cluster whose agents held the servers' token has two tokens afterwards.
          - V(encryption) is the key of Secrets.
          - V(certificates) are each node's, with their keys, and the admin's in the kubeconfig that onboard
            delivered. Every node restarts once.
          - V(ssh_key) restarts nothing. The new key keeps the restrictions of the old one's line in
            C(authorized_keys), and a relay that takes the old key gets it too. In the store,
            M(accelfleet.core.fleet_apply) and M(accelfleet.core.fleet_secret) do not put the old key back.
        type: raw
        default: []
      rotate_older_than:
        description: A length of time such as 90d. A secret that is younger stays. By default all are changed.
        type: raw
      rotate_without:
        description: >-
          The hosts and clusters that a shared SSH key does not wait for. Until rotate has run on them, only rotate can
          log in to them.
        type: raw
        default: []
      rotate_backup:
        description: >-
          Whether to back up before K3s's secrets change, and after new tokens or a new key of Secrets. The variables
          of the role backup apply. An external datastore needs false.
        type: bool
        default: true
      rotate_batch:
        description: How many agents restart at once.
        type: int
        default: 5
      rotate_timeout:
        description: Seconds that a node gets to start again.
        type: int
        default: 300
