{{- if and .Values.gateway.enabled (not .Values.apiKey.existingSecret) }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (print (include "oakgall.name" .) "-api-key") }}
apiVersion: v1
kind: Secret
metadata: {{- include "oakgall.metadata" (list . "api-key") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  key: {{ dig "data" "key" (print "oak_" (randAlphaNum 43) | b64enc) $existing }}
{{- end }}
{{- if and .Values.gateway.enabled (not .Values.database.existingSecret) (not .Values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "oakgall.metadata" (list . "data") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote .Values.persistence.size }}}}
  {{- with .Values.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
