apiVersion: apps/v1
kind: Deployment
metadata:
  name: throng-node
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: throng
      app.kubernetes.io/component: node
  template:
    metadata:
      labels:
        app.kubernetes.io/name: throng
        app.kubernetes.io/component: node
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: throng
              app.kubernetes.io/component: node
      containers:
        - name: throng
          args: [node]
          resources:
            requests: {cpu: "1", memory: 512Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: throng-node
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: throng
      app.kubernetes.io/component: node
