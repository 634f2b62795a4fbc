# A gateway is known by its log, which is named after its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: throng-gateway
spec:
  replicas: 2
  serviceName: throng-peers
  # After a full stop, results wait for every gateway's log.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: throng
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: throng
        app.kubernetes.io/component: gateway
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: throng
              app.kubernetes.io/component: gateway
      containers:
        - name: throng
          args: [gateway]
          ports:
            - {name: link, containerPort: 4747, protocol: UDP}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
            # Behind one address, all must have one certificate.
            - {name: identity, mountPath: /data/gateway.pem, subPath: gateway.pem, readOnly: true}
      volumes:
        - name: identity
          secret: {secretName: throng-gateway}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # More than `storage.max_log` and `history.max_size`, which are 10 GB each.
          requests: {storage: 22Gi}
---
# For mobile nodes.
apiVersion: v1
kind: Service
metadata:
  name: throng-gateway
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: throng
    app.kubernetes.io/component: gateway
  ports:
    - {name: link, port: 4747, targetPort: link, protocol: UDP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: throng-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: throng
      app.kubernetes.io/component: gateway
