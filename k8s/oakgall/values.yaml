image:
  # What `make images REGISTRY=...` pushed to. The default finds images that were loaded onto the node.
  registry: localhost/oakgall
  # The chart's appVersion if empty. Pods on a GPU add -cuda.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# OAKGALL_* and OTEL_* variables for every container. The memory limits below allow for scans of this size.
env:
  OAKGALL_MAX_MEGAPIXELS: "100"

# What holds for every service, the gateway and the worker, unless its own entry says otherwise.
defaults:
  replicas: 1
  autoscaling: {enabled: false, minReplicas: 1, maxReplicas: 10, cpuPercent: 70}
  # A whole image reference, in place of the project's.
  image: ""
  env: {}
  # More models and plugins: a volume source, or an image with the folder /oakgall and `cp`.
  # Either holds models/STAGE/NAME and plugins/, the latter as `pip install --target` leaves it.
  extras: {volume: {}, image: ""}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  runtimeClassName: ""
  podAnnotations: {}

# Each entry also takes the keys of `defaults`, and: enabled, engine, model, gpu (none, own or shared),
# and gpuMemoryMegabytes. A service works on one page for each core of its CPU limit.
services:
  enhancement:
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: "1", memory: 2Gi}}
  binarization:
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {cpu: "1", memory: 1536Mi}}
  layout:
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: "1", memory: 1536Mi}}
  htr:
    resources: {requests: {cpu: 400m, memory: 256Mi}, limits: {cpu: "1", memory: 1536Mi}}
  dating:
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: "1", memory: 1Gi}}
  writer:
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: "1", memory: 1Gi}}

gpu:
  resourceName: nvidia.com/gpu
  # Added to every pod that has a GPU.
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  runtimeClassName: ""
  # The one pod of all services with `gpu: shared`. It also takes the keys of `defaults`.
  shared:
    resources: {requests: {cpu: "2", memory: 8Gi}, limits: {cpu: "4", memory: 16Gi}}

# Off only to install services alone, for gRPC clients. There is no way to turn API keys off.
gateway:
  enabled: true
  httpWorkers: 1
  pagesAtOnce: 2
  resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {cpu: "1", memory: 3Gi}}

worker:
  pagesAtOnce: 2
  # Runs the trainer image, which has torch, so that collections can fine-tune their recognisers.
  canTrain: false
  resources: {requests: {cpu: 250m, memory: 384Mi}, limits: {cpu: "1", memory: 3Gi}}

# The first API key is generated, and kept across upgrades. Tools that render without a cluster, such as Argo CD,
# would generate a new one each time: give them a Secret with the entry `key`.
apiKey:
  existingSecret: ""

# A Secret with the entry `url`: postgresql://USER:PASSWORD@HOST/NAME.
# Without it, the gateway and the worker share one pod, and SQLite on one volume.
database:
  existingSecret: ""

storage:
  # s3://BUCKET/PREFIX
  url: ""
  # A Secret of AWS_* variables. Leave it out if the service account has the access.
  existingSecret: ""

# The volume of an install without a database. Uninstalling keeps it.
persistence:
  size: 50Gi
  storageClassName: ""
  existingClaim: ""

# For the gateway and the worker.
serviceAccountName: ""

networkPolicy:
  # NetworkPolicy peers that may call the services, beside the gateway and the workers.
  clients: []
  # Peers that may read the metrics of the services and workers.
  monitoring: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 10g
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "900"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "900"

# A ServiceMonitor and a PrometheusRule for the Prometheus Operator, and a ConfigMap for Grafana's sidecar.
monitoring:
  enabled: false
  labels: {}
