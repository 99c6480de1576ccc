apiVersion: v2
name: fpga-operator
description: Stand-in for InAccel's FPGA operator
version: 2.8.2
appVersion: "2.1"
