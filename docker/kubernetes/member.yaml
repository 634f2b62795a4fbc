# A patch with what the pods of all roles have in common. Its kind and name are ignored.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  # A pod that has only just become ready may still be catching up.
  minReadySeconds: 10
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9747"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A member hands its work over within 8 s.
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: throng
          image: throng
          ports:
            - {name: monitor, containerPort: 9747}
          envFrom:
            - configMapRef: {name: throng-settings}
            - secretRef: {name: throng-s3}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # A gateway first reads the end of its log.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          # A restart cures no full disk and no missing peer, so this asks only whether it is stuck.
          livenessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
