---
# What `make demo-fleet` applies. Each envelope has some cores and memory to spare.
apiVersion: accelfleet.io/v1
kind: Grants
cluster: research
tenants:
  language:
    cpu: 104
    memory: 832Gi
    storage: 5Ti
    gpus: {H100: 8, A100: 2, A100/3g.40gb: 3}
    projects:
      llm-training: {cpu: 48, memory: 384Gi, storage: 2Ti, gpus: {H100: 8}}
      llm-serving: {cpu: 24, memory: 192Gi, storage: 2Ti, gpus: {A100: 2, A100/3g.40gb: 3}, borrow: 2}
  vision:
    cpu: 64
    memory: 512Gi
    storage: 5Ti
    gpus: {A100/1g.10gb: 8, A100/2g.20gb: 2, L4: 2}
    projects:
      detection: {cpu: 32, memory: 256Gi, storage: 2Ti, gpus: {A100/1g.10gb: 8, A100/2g.20gb: 2, L4: 2}}
  teaching:
    cpu: 56
    memory: 448Gi
    storage: 5Ti
    gpus: {A100/1g.10gb: 6, A30/1g.6gb: 4}
    projects:
      notebooks: {cpu: 24, memory: 192Gi, storage: 2Ti, gpus: {A100/1g.10gb: 6, A30/1g.6gb: 4}}
