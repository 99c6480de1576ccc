---
namespace: accelfleet
name: core
version: 0.5.0
readme: README.md
description: Takes bare edge devices and cloud machines to GPU-ready K3s clusters.
authors:
  - The accelfleet.core maintainers
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, kubernetes, k3s, gpu, edge]
dependencies:
  community.general: ">=10.0.0"
build_ignore:
  - ".*"
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - constraints.txt
  - dist
  - execution-environment.yml
  - extensions
  - pyproject.toml
  - tests
  - tools
