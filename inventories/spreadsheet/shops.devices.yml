---
# Two sites, so two clusters, from one spreadsheet. Its addresses are reserved for documentation: put in your own.
plugin: accelfleet.core.devices
manifests: [shops.csv]
