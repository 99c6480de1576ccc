---
argument_specs:
  main:
    short_description: Gather a bundle for sites with no route out
    description:
      - >-
        Fills a folder with K3s, Helm, the charts, NVIDIA's packages and the operators' images. Their versions, values
        and URLs are those of the roles that install them. Each list may also be one string with commas.
      - >-
        B(The folder) has K3s's binaries and images in C(k3s/RELEASE/), Helm and the charts in C(helm/) and C(charts/),
        and one OCI archive for each image in C(images/ARCHITECTURE/) and for each model in C(models/).
        C(packages/SYSTEM-ARCHITECTURE/) has the toolkit, one driver branch with Fabric Manager, kernel headers, and
        their newest dependencies. C(manifest.json) has C(format) (1), the parts C(k3s), C(helm), C(charts), C(images),
        C(packages) and C(models), and under C(files) each file's SHA-256 and size. C(SHA256SUMS) is for C(sha256sum
        -c).
      - >-
        B(Downloads) are checked against their publishers' checksums, digests or signatures. A chart has only its
        server's TLS. C(http_proxy), C(https_proxy), and skopeo's logins, C(registries.conf) and signature policy apply,
        but the machine's apt settings do not. With an inventory, the first server's variables count. Each list may have
        2,000 items.
      - >-
        B(A node gets,) for its own architecture, K3s's images, the extra ones, the add-ons', and those of the
        operators' Deployments and Jobs. If it has the accelerator, it also gets the images of the operator's
        DaemonSets, C(verify_cuda_image), and the packages that it lacks. apt's sources are not changed. Something
        missing fails the host with C(not_found), and a damaged file with C(refused). A missing FPGA plugin, or an image
        that changed values call for, is only a warning.
      - >-
        B(Results) are published as C(bundle_results), with C(path), C(releases), C(models), C(added), C(removed) and
        C(pushed). Check mode names a chart's images and a system's packages only in part until they have been gathered
        once.
    version_added: 0.4.0
    options:
      bundle_dest:
        description: The folder. A bundle that is there is added to.
        type: str
        default: ~/accelfleet-bundle
      bundle_k3s_versions:
        description: >-
          Releases or channels of K3s. By default, k3s_version. An upgrade over two minors needs a release of each.
        type: raw
        default: []
      bundle_architectures:
        description: Any of amd64, arm64 and armhf, besides those of the devices that answer.
        type: raw
        default: []
      bundle_systems:
        description: >-
          The systems of nodes with a GPU: debian12, debian13, ubuntu2004 to ubuntu2604, or a Jetson's release of L4T 34
          to 39, such as l4t36.4. Each brings its accelerator.
        type: raw
        default: []
      bundle_accelerators:
        description: Whose charts and images to gather, of nvidia, jetson, amd-fpga and inaccel.
        type: raw
        default: []
      bundle_kernels:
        description: What `uname -r` says on nodes that need a driver, for their headers.
        type: raw
        default: []
      bundle_ask_devices:
        description: Whether to add what the inventory's devices need, by their facts.
        type: bool
        default: true
      bundle_extra_images:
        description: Further images, which every node gets.
        type: raw
        default: []
      bundle_models:
        description: >-
          Models, each an id on Hugging Face, a folder, or a dictionary with model_import's model, revision, include,
          name, base_image and token_secret. The run fails if an add-on names a model in accelfleet.invalid that the
          bundle lacks, unless that add-on's images_in_bundle is false.
        type: raw
        default: []
      bundle_packages:
        description: Whether to gather NVIDIA's packages, which takes apt.
        type: bool
        default: true
      bundle_extra_packages:
        description: >-
          Further packages for apt to choose from when it installs NVIDIA's, and for patch to update.
        type: raw
        default: []
      bundle_apt_sources:
        description: For a system, lines of a sources.list in place of its public repositories. signed-by may be a URL.
        type: raw
        default: {}
      bundle_controllers:
        description: The platforms that need Helm besides this machine's, such as linux-arm64.
        type: raw
        default: []
      bundle_gather:
        description: With false, nothing is fetched, as on the far side of the gap.
        type: bool
        default: true
      bundle_push_to:
        description: >-
          Registered clusters whose registries get the images. K3s's own images are not pushed, since every node has
          their archive.
        type: raw
        default: []
      bundle_push_replace:
        description: Whether to push over a tag that has other content there.
        type: bool
        default: false
