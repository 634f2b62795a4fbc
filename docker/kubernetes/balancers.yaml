# The oldest decides, and the other stands by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: throng-balancer
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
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
            requests: {cpu: 100m, memory: 128Mi}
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
