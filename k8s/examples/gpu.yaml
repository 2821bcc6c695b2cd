# A GPU for each of the three heaviest stages. Dating and writer take too little time to be worth one.
services:
  binarization: &gpu
    gpu: own
    resources: {requests: {cpu: "2", memory: 3Gi}, limits: {cpu: "4", memory: 6Gi}}
  layout: *gpu
  htr: *gpu
