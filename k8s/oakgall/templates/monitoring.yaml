{{- if .Values.monitoring.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "oakgall.metadata" (list . "monitor") | nindent 2 }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # Gives every target job="oakgall", which the rules and the dashboard go by.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: oakgall, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  endpoints: [{port: metrics}, {port: http}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "oakgall.metadata" (list . "rules") | nindent 2 }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/rules.yaml" | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "oakgall.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  oakgall.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
