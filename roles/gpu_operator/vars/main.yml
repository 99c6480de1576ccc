---
gpu_operator_labels:
  discrete:
    accelfleet.io/gpu: discrete
  jetson:
    accelfleet.io/gpu: jetson
    # The operator does not support Jetsons.
    nvidia.com/gpu.deploy.operands: "false"

gpu_operator_nodes: >-
  {{ {'nodes': _site_nodes, 'labels': gpu_operator_labels, 'namespaces': gpu_operator_namespaces}
     | accelfleet.core.decide('gpu_nodes') }}
gpu_operator_namespaces: {discrete: gpu-operator, jetson: nvidia-device-plugin}

# The label above chooses the nodes, so a taint that reserves a GPU node must not keep its plugin away.
gpu_operator_tolerations:
  - operator: Exists

gpu_operator_base_values:
  # The nvidia_toolkit role puts these on the host, and has the runtime take device lists from mounts alone.
  driver: {enabled: false}
  toolkit: {enabled: false}
  cdi: {enabled: false}
  devicePlugin:
    env:
      - {name: DEVICE_LIST_STRATEGY, value: volume-mounts}
  mig: {strategy: mixed}
  migManager:
    # With the chart's default, all-disabled, joining would wipe a card that was partitioned by hand.
    config: {name: "{{ gpu_operator_mig_config_map }}", default: ""}
  daemonsets:
    tolerations: "{{ gpu_operator_tolerations }}"
  node-feature-discovery:
    worker:
      nodeSelector: "{{ gpu_operator_labels.discrete }}"
      tolerations: "{{ gpu_operator_tolerations }}"

gpu_operator_jetson_base_values:
  runtimeClassName: nvidia
  deviceDiscoveryStrategy: tegra
  tolerations: "{{ gpu_operator_tolerations }}"
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: accelfleet.io/gpu, operator: In, values: [jetson]}

gpu_operator_given: >-
  {{ {'variable': 'gpu_operator_values', 'value': gpu_operator_values} | accelfleet.core.decide('mapping') }}
gpu_operator_jetson_given: >-
  {{ {'variable': 'gpu_operator_jetson_values', 'value': gpu_operator_jetson_values} | accelfleet.core.decide('mapping') }}

gpu_operator_charts:
  discrete:
    name: "{{ gpu_operator_namespaces.discrete }}"
    repo: "{{ gpu_operator_chart_repo }}"
    version: "{{ gpu_operator_chart_version }}"
    chart_values: >-
      {{ gpu_operator_base_values | combine(gpu_operator_given, recursive=true)
         | combine({'devicePlugin': {'env': gpu_operator_plugin_env}}, recursive=true) }}
  jetson:
    name: "{{ gpu_operator_namespaces.jetson }}"
    repo: "{{ gpu_operator_jetson_chart_repo }}"
    version: "{{ gpu_operator_jetson_chart_version }}"
    chart_values: "{{ gpu_operator_jetson_base_values | combine(gpu_operator_jetson_given, recursive=true) }}"

# A list of the user's would replace ours, and pods would then get no cards at all.
gpu_operator_plugin_env: >-
  {{ [gpu_operator_base_values.devicePlugin.env, gpu_operator_given.devicePlugin.env | default([])]
     | community.general.lists_mergeby('name') }}
