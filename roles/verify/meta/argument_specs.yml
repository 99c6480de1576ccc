---
argument_specs:
  main:
    short_description: Prove a cluster's nodes by running pods on them
    description: >-
      Tries logs and exec, the pod network, Services, DNS, the API, NetworkPolicies and CUDA, and names the likely
      cause of each failure. It evicts nothing and leaves nothing. onboard, upgrade and restore end with it, and read
      these variables too.
    options:
      verify_namespace:
        description: Where the pods run. It must exist.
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
