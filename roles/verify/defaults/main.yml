---
# meta/argument_specs.yml describes each of these.
verify_namespace: kube-system
verify_image:
verify_cuda_image: docker.io/library/python:3.13-slim-trixie
verify_outside_name:
verify_timeout: 300
verify_patience: 60
