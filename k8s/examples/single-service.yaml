# HTR alone, for gRPC clients in pods with the label oakgall-client=true.
gateway: {enabled: false}
services:
  enhancement: {enabled: false}
  binarization: {enabled: false}
  layout: {enabled: false}
  dating: {enabled: false}
  writer: {enabled: false}
networkPolicy:
  clients: [{podSelector: {matchLabels: {oakgall-client: "true"}}}]
