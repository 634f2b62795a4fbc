# The oldest decides, and the other stands by. Each keeps the rules' results from while it led.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: throng-balancer
spec:
  replicas: 2
  serviceName: throng-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: throng
      app.kubernetes.io/component: balancer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: throng
        app.kubernetes.io/component: balancer
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: throng
              app.kubernetes.io/component: balancer
      containers:
        - name: throng
          args: [balancer]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # More than `history.max_size`, which is 10 GB.
          requests: {storage: 12Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: throng-balancer
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: throng
      app.kubernetes.io/component: balancer
