---
# The image for AWX: `ansible-builder build --tag NAME`. The collection itself comes with AWX's project.
version: 3

images:
  base_image:
    name: almalinux:9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  # JetPack 5 needs 2.19 or older. On 2.18, AWX's inventory syncs would not look for the collection in the project.
  ansible_core:
    package_pip: ansible-core~=2.19.0
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - {name: community.general, version: 11.4.2}
  python: meta/ee-requirements.txt
  system: meta/ee-bindep.txt

additional_build_files:
  - {src: constraints.txt, dest: pins}

additional_build_steps:
  prepend_base:
    - COPY _build/pins/constraints.txt /etc/accelfleet/constraints.txt
    - ENV PIP_CONSTRAINT=/etc/accelfleet/constraints.txt
  # Not in meta/ee-bindep.txt, which must also suit images without EPEL. The first four gather NVIDIA's packages for
  # a bundle, and the others run a profile's VPN.
  append_final:
    - >-
      RUN $PKGMGR install -y epel-release
      && $PKGMGR install -y --enablerepo=crb apt dpkg debian-keyring ubu-keyring
      iproute openvpn slirp4netns util-linux
      && $PKGMGR clean all
