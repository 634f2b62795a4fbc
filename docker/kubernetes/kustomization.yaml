# Make the two secrets, name your image and bucket, and run `kubectl apply -k` on this folder.
# See ../../docs/containers.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - peers.yaml
  - gateways.yaml
  - nodes.yaml
  - balancers.yaml
  - console.yaml

images:
  - name: throng
    newName: registry.example.com/throng
    newTag: 0.1.0

# Its name holds a hash of its content, so a change replaces the pods.
configMapGenerator:
  - name: throng-settings
    literals:
      - THRONG_BUS_PEERS=throng-peers
      - THRONG_STORAGE_CHECKPOINTS=s3://my-bucket/throng
      - AWS_REGION=us-east-1

patches:
  - path: member.yaml
    target:
      kind: Deployment|StatefulSet
