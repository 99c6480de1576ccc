"""The stand-in for K3s. The mirror packs this package into one file, which runs on a host's own Python."""
