---
argument_specs:
  main:
    short_description: Write the report of the fleet
    description:
      - It publishes C(report_results), with C(files), C(summary) and C(attention). Clusters are read 64 at a time.
      - >-
        B(Rights.) The login needs the purpose C(telemetry) for GPUs, their faults, workloads, namespaces and what is
        free, C(projects) as well for granted against used, C(mig_read) for the cards as they are carved now, and
        C(secrets) for pull secrets. Profiles, grants, saved MIG plans, samples, hours, models and the last internet
        check come from the store. Clouds are asked only for machines that the store has no record of.
      - >-
        B(Tables.) C(report.json) has C(format) (1), C(generated), C(summary), C(attention), C(cases), and the tables
        C(clusters), C(sites), C(providers), C(nodes), C(gpu_faults), C(addons), C(system_pods), C(machines), C(cards),
        C(gpus), C(flavors), C(timeline), C(capacity), C(grants), C(pool_use), C(violations), C(usage), C(workloads),
        C(namespaces), C(quotas), C(pull_secrets), C(models) and C(gaps). C(csv/) has a file for each list. A missing
        value is null in JSON and empty in CSV, where lists are in words.
      - >-
        B(Problems.) C(attention) has an item for each kind, with a few examples. C(cases) has every case, and in C(rows)
        the places, from 0, of its rows in the item's C(table). Each such row has the kind in its field C(attention).
      - >-
        B(What is free.) C(flavors) counts devices on all nodes. A pod that could take any of several flavors waits in a
        row under its resource's name. In C(summary), C(cards_available) is what is free there, in cards, and
        C(gpu_hourly_cost) the price of what is held, by currency. C(cards_free) covers only the measured cards.
        A GPU's C(use) is V(busy), V(idle), V(allocated), V(free), V(broken), or V(unavailable) if no pod holds it and
        none could get it.
      - >-
        B(Quotas.) C(quotas) has a row for each limit above 0, and a project's GPUs by flavor. Its C(percent) counts
        C(held) and C(waiting). In C(namespaces), C(gpus_requested) and C(gpus_quota) add up all kinds of device, so use
        C(fullest_percent) to see who is near a limit. In C(grants), C(synced) and C(enforced) are null unless they were
        compared with the cluster, or the store knows them to be false.
      - >-
        B(Hours.) This month's rows of C(usage) reach to its last sample. Hours and cost are a lower bound unless
        C(unwatched_hours) and C(uncovered_hours) are 0. In C(summary), C(gpu_cost_incomplete) names the months that
        lack an hour or more of samples, or a price. A C(partial) sample of C(timeline) leaves GPU nodes out.
      - >-
        B(Sites.) A site is known from the store's devices and the Nodes' label C(accelfleet.io/site). It is ready when
        every device is a Ready node.
      - >-
        B(Machines.) Each one that is paid for has a row, also if its cluster is not registered. C(status) is its
        Node's. C(code) is what the last autoscale run found at C(as_of), which is V(joined), V(unfinished),
        V(not_removed) or a code of M(accelfleet.core.scale_plan_info). Otherwise it is V(not_planned) if no run has
        judged it yet, V(no_policy) if its cluster has no policy now, V(by_hand) if M(accelfleet.core.cloud_node) made
        it, or V(unclaimed) if it has this store's tag and no record.
      - >-
        B(Text from clusters) never passes through Jinja and never becomes markup, and the page's
        Content-Security-Policy allows only its own script and style. CSV is UTF-8 with a byte order mark. Text that a
        spreadsheet could run as a formula gets a leading apostrophe, also after a semicolon, tab or line break inside
        it. JSON has the text unchanged.
      - >-
        B(Changes.) Every run replaces each file whole. The task is changed if more than the report's time differs,
        which live figures nearly always do. Check mode writes nothing. Files of a format that is left out are never
        deleted, and a warning says that they are older.
    options:
      report_dest:
        description: The folder for the files. A relative one starts where Ansible was started.
        type: str
        default: ~/accelfleet-report
      report_clusters:
        description: The registered clusters to show. By default, all.
        type: raw
      report_formats:
        description: Any of html, json and csv. By default, all.
        type: raw
      report_live:
        description: Whether to read the clusters. Else the report has only what is stored.
        type: bool
        default: true
      report_timeout:
        description: The seconds that one DCGM exporter has to answer.
        type: raw
        default: 10
      report_idle_below:
        description: An allocated GPU is idle below this utilization, in percent.
        type: raw
        default: 5
