---
argument_specs:
  main:
    short_description: Prove a cluster's nodes by running pods on them
    description:
      - >-
        Tries logs and exec, the pod network, Services, DNS, the API, NetworkPolicies and CUDA, and names the likely
        cause of each failure. It evicts nothing and leaves nothing. onboard, upgrade and restore end with it, and read
        these variables too.
      - >-
        B(Results) are published as C(verify_results). Each host has C(cluster), C(node), C(passed) and C(checks), and
        each check has C(name), C(passed), C(warning), C(cause), C(problem) and C(remedy). A check that could not be
        tried has a null C(passed). A host's is false if a check failed that is no warning, and otherwise null if any
        check's is. The last outcome is in the Node's annotation C(accelfleet.io/verified).
      - >-
        B(Checks of the node,) with the causes of a failure: C(pods) (C(not_ready), C(kubelet), C(sandbox), C(runtime)),
        and C(logs) and C(exec) (C(kubelet_unreachable), C(kubelet_certificate), C(exec_refused)).
      - >-
        B(Checks of the network) are C(pod_to_pod) (C(forwarding), C(overlay_blocked), C(flannel_address), C(no_route)),
        C(packet_size) (C(mtu)), C(service) (C(kube_proxy), C(bridge_filter), C(service_across)), C(dns) (C(dns_down),
        C(dns_stale), C(dns_unreachable), C(dns_cut_off)), C(outside_dns) (C(dns_upstream)) and C(api)
        (C(api_unreachable)). Each node is tried with a server and two other nodes, which get pods even outside
        C(--limit). 1 MiB passes each way, or 64 KiB in 10 s on a slow link. A node that fails with all its peers is
        named alone.
      - >-
        B(Checks of the GPU) are C(cuda) (C(no_gpu_advertised), C(no_device), C(runtime), C(fabric_manager),
        C(driver_mismatch), C(no_driver_library), C(no_gpu_in_pod), C(cuda_error)) and C(gpu_isolation) (C(gpu_leak)).
        Their pods take the device plugin's C(runtimeClassName). From Turing and driver 580 on, CUDA is tried with
        C(vectorAdd) from the image of the operator's validator.
      - >-
        B(Warnings) are C(host_to_service) (C(host_route)), C(network_policy) (C(policy_unenforced)), and C(ip_forward)
        (C(forwarding_off)), which is listed only if C(net.ipv4.ip_forward) was 0 before the pods started.
      - >-
        B(A check is not tried) if the GPUs are C(busy), C(not_offered) by the Node, in a C(mig_change) or handed out by
        C(dra); if there is C(no_image), C(no_room) or C(no_peer); if its pod was C(refused) or is C(gone); if it
        C(depends) on one that failed; with C(dns_disabled); or if a C(foreign_policy) selects the pods or the result is
        C(inconclusive), for which another C(verify_namespace) may help. Check mode starts no pod. A host that SSH does
        not reach is looked for under C(k3s_node_name) or its own name.
    options:
      verify_namespace:
        description: >-
          Where the pods run. It must exist, and admit Pod Security's baseline, and hostNetwork for the check
          host_to_service.
        type: str
        default: kube-system
      verify_image:
        description: The busybox for the probes. By default, K3s's own.
        type: str
      verify_cuda_image:
        description: >-
          An image with python3 and glibc, for Jetsons and for cards that the GPU Operator's sample does not serve.
          If it is empty, CUDA is not tried on those.
        type: str
        default: docker.io/library/python:3.13-slim-trixie
      verify_outside_name:
        description: A name from outside the cluster that pods must be able to look up. By default, none is tried.
        type: str
      verify_timeout:
        description: Seconds for images to be pulled, pods to start and GPUs to be advertised.
        type: int
        default: 300
      verify_patience:
        description: Seconds for which a probe that fails is repeated, before it counts.
        type: int
        default: 60
