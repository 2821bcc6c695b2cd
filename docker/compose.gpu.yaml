# The three heaviest stages on one NVIDIA GPU:
#
#   docker compose -f docker/compose.yaml -f docker/compose.gpu.yaml up --build
x-gpu: &gpu
  build: {args: {VARIANT: cuda}}
  environment: {OAKGALL_DEVICE: cuda, OAKGALL_GPU_MEMORY_MEGABYTES: 3072}
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  binarization: *gpu
  layout: *gpu
  htr: *gpu
