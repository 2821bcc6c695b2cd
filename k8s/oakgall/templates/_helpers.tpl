{{/* Short enough that a stage's name still fits into a Service's 63 characters. */}}
{{- define "oakgall.name" -}}
{{- $name := ternary .Release.Name (printf "%s-oakgall" .Release.Name) (contains "oakgall" .Release.Name) -}}
{{- if gt (len $name) 46 }}{{ printf "%s-%s" (trunc 39 $name | trimSuffix "-") (sha256sum $name | trunc 6) }}{{ else }}{{ $name }}{{ end -}}
{{- end }}

{{/* (list $ component) */}}
{{- define "oakgall.selector" -}}
app.kubernetes.io/name: oakgall
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* (list $ component) */}}
{{- define "oakgall.metadata" -}}
{{- $root := first . -}}
name: {{ include "oakgall.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "oakgall.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* (list $ entry): the entry over `defaults`, as JSON. */}}
{{- define "oakgall.settings" -}}
{{- mustMergeOverwrite (deepCopy (first .).Values.defaults) (deepCopy (last .)) | toJson }}
{{- end }}

{{/* The enabled stages by name, as JSON, each with the pod that it runs in and its port there. */}}
{{- define "oakgall.stages" -}}
{{- $stages := dict }}
{{- $shared := 0 }}
{{- range $name, $entry := .Values.services }}
  {{- if dig "enabled" true $entry }}
    {{- $stage := include "oakgall.settings" (list $ $entry) | fromJson }}
    {{- if eq (dig "gpu" "none" $entry) "shared" }}
      {{- $_ := merge $stage (dict "pod" "shared-gpu" "port" (add 50051 $shared)) }}
      {{- $shared = add1 $shared }}
    {{- else }}
      {{- $_ := merge $stage (dict "pod" $name "port" 50051) }}
    {{- end }}
    {{- $_ := set $stages $name $stage }}
  {{- end }}
{{- end }}
{{- toJson $stages }}
{{- end }}

{{/* A container without its ports and probes. Takes root, name, settings, role, args, env, secrets, hasGpu and hasData. */}}
{{- define "oakgall.container" -}}
{{- $values := .root.Values -}}
{{- $hasExtras := or .settings.extras.volume .settings.extras.image -}}
{{- $env := merge (dict) (ternary (dict "OAKGALL_MODELS_DIR" "/extras/models" "PYTHONPATH" "/extras/plugins") (dict) (not (not $hasExtras))) .env -}}
{{- $env = mustMergeOverwrite $env $values.env .settings.env -}}
{{- if or (hasKey $env "OAKGALL_TLS_CERTIFICATE") (hasKey $env "OAKGALL_TLS_CA") }}{{ fail "the kubelet's gRPC probes cannot speak TLS; encrypt between pods with a service mesh or the CNI" }}{{ end -}}
{{- $resources := deepCopy .settings.resources -}}
{{- if .hasGpu }}{{ $_ := set $resources.limits $values.gpu.resourceName 1 }}{{ end -}}
{{- $tag := printf "%s%s" (default .root.Chart.AppVersion $values.image.tag) (ternary "-cuda" "" (not (not .hasGpu))) -}}
name: {{ .name }}
image: {{ default (printf "%s/%s:%s" $values.image.registry .role $tag) .settings.image | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
command: [oakgall]
args: {{ toJson .args }}
resources: {{ toJson $resources }}
securityContext: {{ include "oakgall.lockedDown" . }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if $hasExtras }}
  - {name: extras, mountPath: /extras, readOnly: true}
  {{- end }}
  {{- if .hasData }}
  - {name: data, mountPath: /data}
  {{- end }}
env:
  {{- if not (hasKey $env "OAKGALL_THREADS") }}
  - {name: OAKGALL_THREADS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
  {{- end }}
  {{- range $name, $value := $env }}
  - {name: {{ $name | quote }}, value: {{ ternary (toString $value) (toJson $value) (kindIs "string" $value) | quote }}}
  {{- end }}
  {{- range $name, $reference := .secrets }}
  - {name: {{ $name }}, valueFrom: {secretKeyRef: {{ toJson $reference }}}}
  {{- end }}
{{- end }}

{{- define "oakgall.lockedDown" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{/* A Deployment with its autoscaler and disruption budget.
Takes root, name, settings, containers (each as YAML), hasGpu, claim and serviceAccountName. */}}
{{- define "oakgall.workload" -}}
{{- $id := list .root .name }}
{{- $values := .root.Values }}
{{- $settings := .settings }}
{{- $extras := $settings.extras }}
{{- if and $extras.volume $extras.image }}{{ fail (printf "%s: extras takes a volume or an image, not both" .name) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "oakgall.metadata" $id | nindent 2 }}
spec:
  {{- if not $settings.autoscaling.enabled }}
  replicas: {{ $settings.replicas | int }}
  {{- end }}
  {{- if .claim }}
  # Two pods must never have the SQLite file open from different nodes.
  strategy: {type: Recreate}
  {{- else if .hasGpu }}
  # The old pod goes first: a new one would wait for ever for the GPU that the old one holds.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- else }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  {{- end }}
  selector:
    matchLabels: {{- include "oakgall.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{- include "oakgall.selector" $id | nindent 8 }}
      annotations: {{ toJson $settings.podAnnotations }}
    spec:
      # Links would set variables such as OAKGALL_PORT, which are our own settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with .serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- with or $settings.runtimeClassName (and .hasGpu $values.gpu.runtimeClassName) }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ toJson $settings.nodeSelector }}
      affinity: {{ toJson $settings.affinity }}
      tolerations: {{ concat $settings.tolerations (ternary $values.gpu.tolerations (list) (not (not .hasGpu))) | default (list) | toJson }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "oakgall.selector" $id | nindent 14 }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if or $extras.volume $extras.image }}
        - {{ merge (dict "name" "extras") (default (dict "emptyDir" (dict)) $extras.volume) | toJson }}
        {{- end }}
        {{- with .claim }}
        - {name: data, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
      {{- with $extras.image }}
      initContainers:
        - name: extras
          image: {{ quote . }}
          command: [cp, -R, /oakgall/., /extras]
          resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {cpu: "1", memory: 256Mi}}
          securityContext: {{ include "oakgall.lockedDown" . }}
          volumeMounts: [{name: extras, mountPath: /extras}]
      {{- end }}
      containers:
        {{- range .containers }}
        - {{ . | indent 10 | trim }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "oakgall.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "oakgall.selector" $id | nindent 6 }}
{{- if $settings.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "oakgall.metadata" $id | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "oakgall.name" .root }}-{{ .name }}}
  minReplicas: {{ $settings.autoscaling.minReplicas | int }}
  maxReplicas: {{ $settings.autoscaling.maxReplicas | int }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ $settings.autoscaling.cpuPercent | int }}}}
{{- end }}
{{- end }}
