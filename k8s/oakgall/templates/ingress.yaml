{{- if and .Values.gateway.enabled .Values.ingress.enabled }}
{{- $host := required "ingress.enabled needs ingress.host" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "oakgall.metadata" (list . "gateway") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls: [{hosts: [{{ quote $host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        # Everything but /metrics.
        paths:
          {{- $types := dict "/" "Exact" "/openapi.json" "ImplementationSpecific" }}
          {{- range list "/" "/v1" "/processing" "/auth" "/docs" "/openapi.json" "/healthz" "/readyz" }}
          - path: {{ . }}
            pathType: {{ dig . "Prefix" $types }}
            backend: {service: {name: {{ include "oakgall.name" $ }}-gateway, port: {name: http}}}
          {{- end }}
{{- end }}
