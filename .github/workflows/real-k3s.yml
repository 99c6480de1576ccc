---
name: Real K3s
"on":
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  onboard:
    name: Onboard the runner
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      KUBECONFIG: ${{ github.workspace }}/kubeconfig
    steps:
      - uses: actions/checkout@v4
      - name: Describe the runner
        run: |
          printf '[k3s_servers]\nrunner ansible_connection=local\n' > runner.ini
          echo "ONBOARD=-e onboard_kubeconfig=$KUBECONFIG" >> "$GITHUB_ENV"
      - name: Check the bare runner
        run: make onboard INVENTORY=runner.ini ARGS="$ONBOARD --check --diff"
      - name: Onboard it
        run: make onboard INVENTORY=runner.ini ARGS="$ONBOARD"
      - name: Run a pod that resolves a service
        run: |
          kubectl wait --for=create serviceaccount/default --timeout=60s
          kubectl -n kube-system wait --for=create deployment/coredns --timeout=60s
          kubectl -n kube-system rollout status deployment/coredns --timeout=180s
          kubectl run probe --image=busybox:1.37 --restart=Never --attach --rm -- \
            nslookup kubernetes.default.svc.cluster.local
      - name: Run again, with no change and no restart
        shell: bash
        run: |
          before=$(systemctl show --property InvocationID k3s)
          make onboard INVENTORY=runner.ini ARGS="$ONBOARD" | tee second.log
          grep -E '^runner +: ok=[0-9]+ +changed=0 ' second.log
          test "$before" = "$(systemctl show --property InvocationID k3s)"
      - name: Show the journal
        if: failure()
        run: sudo journalctl --unit k3s --lines 200 --no-pager
