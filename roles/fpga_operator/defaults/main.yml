---
# meta/argument_specs.yml describes each of these.
fpga_operator_state: present
fpga_operator_plugin: auto
fpga_operator_required:
fpga_operator_enabled: true
fpga_operator_custom_designs: false
fpga_operator_registry:
fpga_operator_amd_image: public.ecr.aws/xilinx_dcg/k8s-device-plugin:1.3.0
fpga_operator_amd_env: {}
fpga_operator_chart_version: "2.8.2"
fpga_operator_chart_repo:
fpga_operator_values: {}
fpga_operator_license:
fpga_operator_timeout: 600
