{{- define "oakgall.frontContainer" -}}
{{ include "oakgall.container" . }}
{{- with .root.Values.storage.existingSecret }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
ports: [{containerPort: {{ .port }}}]
# The first start after an upgrade migrates the database, or waits for the pod that does.
startupProbe: {httpGet: {port: {{ .port }}, path: {{ .alive }}}, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 300}
readinessProbe: {httpGet: {port: {{ .port }}, path: {{ quote .ready }}}, periodSeconds: 5, timeoutSeconds: 8}
livenessProbe: {httpGet: {port: {{ .port }}, path: {{ .alive }}}, periodSeconds: 15, timeoutSeconds: 10, failureThreshold: 4}
{{- if eq .name "gateway" }}
# Load balancers need a moment to stop sending requests.
lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
{{- end }}
{{- end }}

{{- if .Values.gateway.enabled }}
{{- $name := include "oakgall.name" . }}
{{- $gateway := include "oakgall.settings" (list . .Values.gateway) | fromJson }}
{{- $worker := include "oakgall.settings" (list . .Values.worker) | fromJson }}
{{- $database := .Values.database.existingSecret }}
{{- if $database }}
  {{- $_ := required "database.existingSecret needs storage.url too: uploads in one pod's folder would be lost to the others" .Values.storage.url }}
{{- else }}
  {{- range list $gateway $worker }}
    {{- if or (gt (int .replicas) 1) .autoscaling.enabled }}
      {{- fail "several gateways or workers cannot share SQLite, and would lose jobs: set database.existingSecret and storage.url, or keep both at one replica" }}
    {{- end }}
  {{- end }}
  {{- $_ := set $worker "extras" $gateway.extras }}
{{- end }}

{{- $stages := include "oakgall.stages" . | fromJson }}
{{- $env := dict "OAKGALL_SERVICES" (keys $stages | sortAlpha | join ",") "OAKGALL_DATA" "/data/oakgall" }}
{{- range $stage, $own := $stages }}
  {{- $_ := set $env (printf "OAKGALL_%s_ADDRESS" (upper $stage)) (printf "dns:///%s-%s.%s.svc:%d" $name $stage $.Release.Namespace (int $own.port)) }}
{{- end }}
{{- with .Values.storage.url }}{{ $_ := set $env "OAKGALL_STORAGE_URL" . }}{{ end }}
{{- $secrets := dict }}
{{- with $database }}{{ $_ := set $secrets "OAKGALL_DATABASE_URL" (dict "name" . "key" "url") }}{{ end }}
{{- $key := dict "OAKGALL_FIRST_KEY" (dict "name" (default (print $name "-api-key") .Values.apiKey.existingSecret) "key" "key") }}
{{- $both := dict "root" . "role" "gateway" "hasData" (not $database) }}

{{- $gatewayContainer := include "oakgall.frontContainer" (merge (dict
  "name" "gateway" "settings" $gateway "port" 8080 "alive" "/healthz" "ready" "/readyz?services=false"
  "args" (list "gateway" "--host" "0.0.0.0" "--port" "8080")
  "env" (merge (dict "OAKGALL_HTTP_WORKERS" $gateway.httpWorkers "OAKGALL_PAGES_AT_ONCE" $gateway.pagesAtOnce) $env)
  "secrets" (merge $key $secrets)) $both) }}
{{- $workerContainer := include "oakgall.frontContainer" (merge (dict
  "role" (ternary "trainer" "gateway" $worker.canTrain)
  "name" "worker" "settings" $worker "port" 9090 "alive" "/metrics" "ready" "/metrics"
  "args" (list "worker" "--host" "0.0.0.0" "--metrics-port" "9090")
  "env" (merge (dict "OAKGALL_PAGES_AT_ONCE" $worker.pagesAtOnce) $env)
  "secrets" $secrets) $both) }}

{{- $pod := dict "root" . "serviceAccountName" .Values.serviceAccountName }}
{{- if $database }}
  {{- include "oakgall.workload" (merge (dict "name" "gateway" "settings" $gateway "containers" (list $gatewayContainer)) $pod) }}
  {{- include "oakgall.workload" (merge (dict "name" "worker" "settings" $worker "containers" (list $workerContainer)) $pod) }}
{{- else }}
  {{- $claim := default (print $name "-data") .Values.persistence.existingClaim }}
  {{- $containers := list $gatewayContainer $workerContainer }}
  {{- include "oakgall.workload" (merge (dict "name" "gateway" "settings" $gateway "containers" $containers "claim" $claim) $pod) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "oakgall.metadata" (list . "gateway") | nindent 2 }}
spec:
  selector: {{- include "oakgall.selector" (list . "gateway") | nindent 4 }}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {{- include "oakgall.metadata" (list . "worker") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "oakgall.selector" (list . (ternary "gateway" "worker" (not $database))) | nindent 4 }}
  ports: [{name: metrics, port: 9090}]
{{- range ternary (list "gateway") (list "gateway" "worker") (not $database) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "oakgall.metadata" (list $ .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "oakgall.selector" (list $ .) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq . "gateway" }}
    - ports: [{port: 8080}]
    {{- end }}
    {{- with $.Values.networkPolicy.monitoring }}
    - {ports: [{port: 9090}], from: {{ toJson . }}}
    {{- end }}
{{- end }}
{{- end }}
