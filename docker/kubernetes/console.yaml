# It is known by its disk, which holds the record of changes.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: throng-console
spec:
  replicas: 1
  serviceName: throng-peers
  selector:
    matchLabels:
      app.kubernetes.io/name: throng
      app.kubernetes.io/component: console
  template:
    metadata:
      labels:
        app.kubernetes.io/name: throng
        app.kubernetes.io/component: console
    spec:
      containers:
        - name: throng
          args: [console]
          ports:
            - {name: https, containerPort: 4780}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: throng-console
spec:
  selector:
    app.kubernetes.io/name: throng
    app.kubernetes.io/component: console
  ports:
    - {name: https, port: 4780, targetPort: https}
