# One GPU for all five stages that have a network: one pod, a process each, 10 GB of GPU memory in all.
services:
  binarization: {gpu: shared, gpuMemoryMegabytes: 2048}
  layout: {gpu: shared, gpuMemoryMegabytes: 3072}
  htr: {gpu: shared, gpuMemoryMegabytes: 3072}
  dating: {gpu: shared, gpuMemoryMegabytes: 1024}
  writer: {gpu: shared, gpuMemoryMegabytes: 1024}
