apiVersion: v2
name: oakgall
description: Reads historical documents, and says what is written, when, and by whom.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
