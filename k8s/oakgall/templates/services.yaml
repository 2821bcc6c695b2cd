{{- define "oakgall.serviceContainer" -}}
{{ include "oakgall.container" . }}
ports:
  {{- range .ports }}
  - containerPort: {{ . }}
  - containerPort: {{ add . 1000 }}
  {{- end }}
startupProbe: {grpc: {port: 50051}, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 150}
readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 5}
livenessProbe: {grpc: {port: 50051, service: liveness}, periodSeconds: 15, timeoutSeconds: 10, failureThreshold: 4}
{{- end }}

{{- $stages := include "oakgall.stages" . | fromJson }}
{{- if not $stages }}{{ fail "every service is switched off; enable at least one" }}{{ end }}
{{- $pods := dict }}
{{- range $name, $stage := $stages }}
  {{- $_ := set $pods $stage.pod (append (dig $stage.pod (list) $pods) $name) }}
---
# Headless: clients get every replica's address, and spread their calls themselves.
apiVersion: v1
kind: Service
metadata: {{- include "oakgall.metadata" (list $ $name) | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "oakgall.selector" (list $ $stage.pod) | nindent 4 }}
  ports:
    - {name: grpc, port: {{ int $stage.port }}, appProtocol: grpc}
    - {name: metrics, port: {{ add $stage.port 1000 }}}
{{- end }}

{{- range $pod, $names := $pods }}
  {{- $isShared := eq $pod "shared-gpu" }}
  {{- $settings := ternary (include "oakgall.settings" (list $ $.Values.gpu.shared) | fromJson) (get $stages $pod) $isShared }}
  {{- $hasGpu := or $isShared (eq (dig "gpu" "none" $settings) "own") }}
  {{- $env := dict "OAKGALL_DEVICE" (ternary "cuda" "cpu" $hasGpu) }}
  {{- $ports := list }}
  {{- range $name := $names }}
    {{- $stage := get $stages $name }}
    {{- $prefix := printf "OAKGALL_%s_" (upper $name) }}
    {{- $ports = append $ports (int $stage.port) }}
    {{- with $stage.engine }}{{ $_ := set $env (print $prefix "ENGINE") . }}{{ end }}
    {{- with $stage.model }}{{ $_ := set $env (print $prefix "MODEL") . }}{{ end }}
    {{- if $isShared }}
      {{- with omit (get $.Values.services $name) "enabled" "engine" "model" "gpu" "gpuMemoryMegabytes" "resources" }}
        {{- fail (printf "services.%s shares a pod, so set %s under gpu.shared" $name (keys . | sortAlpha | join ", ")) }}
      {{- end }}
      {{- $cap := required (printf "services.%s shares a GPU, so it needs gpuMemoryMegabytes" $name) $stage.gpuMemoryMegabytes }}
      {{- $_ := set $env (print $prefix "GPU_MEMORY_MEGABYTES") (int $cap) }}
    {{- else if $stage.gpuMemoryMegabytes }}
      {{- $_ := set $env "OAKGALL_GPU_MEMORY_MEGABYTES" (int $stage.gpuMemoryMegabytes) }}
    {{- end }}
  {{- end }}
  {{- $args := concat (list (ternary "services" "service" $isShared)) $names (list "--host" "0.0.0.0" "--port" "50051") }}
  {{- $own := dict "root" $ "name" $pod "settings" $settings "hasGpu" $hasGpu }}
  {{- $container := merge (dict "role" (ternary "services" $pod $isShared) "args" $args "env" $env "ports" $ports) $own }}
  {{- include "oakgall.workload" (merge (dict "containers" (list (include "oakgall.serviceContainer" $container))) $own) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "oakgall.metadata" (list $ $pod) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "oakgall.selector" (list $ $pod) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        {{- range $ports }}
        - port: {{ . }}
        {{- end }}
      from:
        {{- range list "gateway" "worker" }}
        - podSelector:
            matchLabels: {{- include "oakgall.selector" (list $ .) | nindent 14 }}
        {{- end }}
        {{- range $.Values.networkPolicy.clients }}
        - {{ toJson . }}
        {{- end }}
    {{- with $.Values.networkPolicy.monitoring }}
    - ports:
        {{- range $ports }}
        - port: {{ add . 1000 }}
        {{- end }}
      from: {{ toJson . }}
    {{- end }}
{{- end }}
