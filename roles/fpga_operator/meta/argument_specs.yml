---
argument_specs:
  main:
    short_description: Make a cluster's FPGAs schedulable
    description:
      - >-
        Labels nodes by their cards, installs, upgrades or removes AMD's device plugin or InAccel's operator, and waits
        until each FPGA node advertises its cards. Helm comes from the gpu_operator role's variables.
      - >-
        B(Boards,) by vendor. C(xilinx) has C(u200), C(u250), C(u280), C(u50), C(u55c), and others by the name in their
        shell, such as C(u30), or else by their device ID. C(aws) has C(f1) and C(f2). C(intel) has C(pac_a10),
        C(pac_s10), C(pac_n3000), C(ofs) and C(integrated). C(bittware) has C(agilex), and C(silicom) has C(n5010) and
        C(n5011). They are found on the PCI bus, without a driver. A card counts once, whatever its functions, and so do
        a U30's two chips when XRT shows their serial number.
      - >-
        B(Labels.) A node gets C(accelfleet.io/fpga), C(fpga.accelfleet.io/VENDOR) and
        C(fpga.accelfleet.io/VENDOR-BOARD) as C(true), and the number of cards in
        C(fpga.accelfleet.io/VENDOR-BOARD.count). C(accelfleet.io/fpga-plugin=amd) or C(inaccel/fpga=enabled) brings the
        plugin's pod, which runs in C(kube-system) whatever the node's taints. The labels go with the cards, but the
        plugin stays. A gateway that runs no workloads is left out.
      - >-
        B(Images) are pulled only if missing. AMD's runs unprivileged, from a DaemonSet of our own, since AMD no longer
        publishes one. InAccel's are C(inaccel/coral:2.1), C(inaccel/monitor:2.1), C(inaccel/daemon:1.1.12),
        C(inaccel/mkrt:1.2.0) and C(inaccel/reef:1.2.2).
      - >-
        B(A switch) removes the old plugin only once the new one has been accepted. After a switch or removal, the FPGAs
        stay allocatable for some seconds, the kubelet keeps the old names with nothing allocatable, and InAccel's
        C(/var/lib/inaccel) stays. Either is refused with C(in_use) while pods hold FPGAs. Beside someone else's plugin,
        C(auto) only labels, and C(amd) or C(inaccel) fails with C(conflict).
      - >-
        B(Results.) C(onboard_clusters) has each FPGA node under C(fpgas), with its C(devices), C(problem) and C(code).
        C(cluster_node_info) has the resources' names in C(fpga_boards[].resources).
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
        description: >-
          Whether to label this host's other Xilinx and Altera devices as FPGAs too. They become the board custom-ID,
          which no plugin is expected to serve.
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
        description: >-
          Values for it, merged over the role's. The chart's own install of XRT is off, since it changes the host's
          packages from the internet at each start. driver.enabled turns it on.
        type: dict
        default: {}
      fpga_operator_license:
        description: InAccel's licence key. It is never shown.
        type: str
      fpga_operator_timeout:
        description: Seconds that FPGA nodes get to advertise their cards.
        type: int
        default: 600
