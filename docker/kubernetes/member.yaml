# A patch with what the pods of all roles have in common. Its kind and name are ignored.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  # A pod that has only just become ready may still be catching up.
  minReadySeconds: 10
  template:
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
          envFrom:
            - configMapRef: {name: throng-settings}
            - secretRef: {name: throng-s3}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # A gateway first reads the end of its log.
          startupProbe:
            exec: {command: [throng, health, --alive]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          # A restart cures no full disk and no missing peer, so this asks only whether it is stuck.
          livenessProbe:
            exec: {command: [throng, health, --alive]}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            exec: {command: [throng, health]}
            periodSeconds: 2
            timeoutSeconds: 5
