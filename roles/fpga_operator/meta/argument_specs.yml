---
argument_specs:
  main:
    short_description: Make a cluster's FPGAs schedulable
    description: >-
      Labels nodes by their cards, installs, upgrades or removes AMD's device plugin or InAccel's operator, and waits
      until each FPGA node advertises its cards. Helm comes from the gpu_operator role's variables.
    version_added: 0.3.0
    options:
      fpga_operator_state:
        description: With absent, the plugin and the labels are removed.
        type: str
        default: present
      fpga_operator_plugin:
        description: >-
          amd, inaccel, or none for labels alone. auto keeps the one that is installed, else takes AMD's where
          it serves a board. InAccel's is installed only when it is named.
        type: str
        default: auto
      fpga_operator_required:
        description: >-
          Whether a node fails if its cards are not advertised. By default it does, except under onboard with the
          plugin left at auto.
        type: bool
      fpga_operator_enabled:
        description: Whether to use this host's FPGAs. With false it is a plain node.
        type: bool
        default: true
      fpga_operator_custom_designs:
        description: Whether to label this host's other Xilinx and Altera devices as FPGAs too.
        type: bool
        default: false
      fpga_operator_registry:
        description: >-
          A mirror for all images, such as registry.example:5000/mirror. It takes the place of each image's own
          registry.
        type: str
      fpga_operator_amd_image:
        description: The image of AMD's plugin.
        type: str
        default: public.ecr.aws/xilinx_dcg/k8s-device-plugin:1.3.0
      fpga_operator_amd_env:
        description: Environment variables for it, merged over the role's.
        type: dict
        default: {}
      fpga_operator_chart_version:
        description: The version of InAccel's chart.
        type: str
        default: "2.8.2"
      fpga_operator_chart_repo:
        description: A Helm repository that has it. By default, it comes from InAccel's releases on GitHub.
        type: str
      fpga_operator_values:
        description: Values for it, merged over the role's.
        type: dict
        default: {}
      fpga_operator_license:
        description: InAccel's licence key. It is never shown.
        type: str
      fpga_operator_timeout:
        description: Seconds that FPGA nodes get to advertise their cards.
        type: int
        default: 600
