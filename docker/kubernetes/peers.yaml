# Its name stands for the addresses of all members, in place of multicast.
apiVersion: v1
kind: Service
metadata:
  name: throng-peers
spec:
  clusterIP: None
  ipFamilies: [IPv4]
  # A member is ready only once it has met the others.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: throng}
---
# The bus has no authentication, so only members may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: throng
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: throng}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: throng}
    - ports:
        - {port: 4747, protocol: UDP}
    # For Prometheus and for users of the console, in whichever namespace they run.
    - from:
        - namespaceSelector: {}
      ports:
        - {port: 9747, protocol: TCP}
        - {port: 4780, protocol: TCP}
