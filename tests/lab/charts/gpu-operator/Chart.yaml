apiVersion: v2
name: gpu-operator
description: Stand-in for NVIDIA's GPU Operator
version: v26.7.0
appVersion: v26.7.0
