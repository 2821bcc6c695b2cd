# About a million pages a day; docs/deploy.md has the sums. Create the two Secrets first.
database: {existingSecret: oakgall-database}
storage: {url: "s3://scans/oakgall", existingSecret: oakgall-s3}

defaults:
  autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 4}

gateway: {httpWorkers: 2}
worker:
  pagesAtOnce: 8
  autoscaling: {minReplicas: 4, maxReplicas: 6}
  resources: {requests: {cpu: "1", memory: 1Gi}, limits: {cpu: "2", memory: 6Gi}}

services:
  enhancement: &light
    resources: {requests: {cpu: "1"}}
  dating: *light
  writer: *light
  layout: *light
  binarization: &heavy
    autoscaling: {maxReplicas: 8}
    resources: {requests: {cpu: "1"}}
  htr: *heavy

ingress: {enabled: true, host: oakgall.example.org, tlsSecretName: oakgall-tls}
monitoring: {enabled: true}
