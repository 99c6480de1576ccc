coral: {image: inaccel/coral, tag: "2.1", pullPolicy: Always}
monitor: {image: inaccel/monitor, tag: "2.1", pullPolicy: Always}
daemon: {image: inaccel/daemon, tag: latest, pullPolicy: Always}
mkrt: {image: inaccel/mkrt, tag: latest, pullPolicy: Always}
reef: {image: inaccel/reef, tag: latest, pullPolicy: Always}
driver: {enabled: true}
fpga-discovery: {enabled: true}
