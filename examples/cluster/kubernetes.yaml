# This has not been run on a cluster. Build an image with Faultline, Python and kubectl in it, and make the secret:
#   kubectl -n faultline create secret generic faultline --from-literal token=...
#
# A job's pods need Faultline too. They run `faultline attach --address watch.faultline:7470 -- torchrun ...`, with
# FAULTLINE_TOKEN, and with the node's name, as a pod's own means nothing to the hook:
#   - {name: FAULTLINE_HOST, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
apiVersion: v1
kind: Namespace
metadata: {name: faultline}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: watch, namespace: faultline}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: faultline-cordon}
rules: [{apiGroups: [""], resources: [nodes], verbs: [get, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: faultline-cordon}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: faultline-cordon}
subjects: [{kind: ServiceAccount, name: watch, namespace: faultline}]
---
apiVersion: v1
kind: Service
metadata: {name: watch, namespace: faultline}
spec:
  selector: {app: faultline-watch}
  ports: [{name: probes, port: 7470}, {name: http, port: 7471}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: watch, namespace: faultline}
spec:
  serviceName: watch
  selector: {matchLabels: {app: faultline-watch}}
  template:
    metadata: {labels: {app: faultline-watch}}
    spec:
      serviceAccountName: watch
      containers:
        - name: watch
          image: faultline
          # To cordon nodes, add: --on-diagnosis, /usr/local/share/faultline/examples/cluster/hooks/kubernetes_cordon.py
          command: [faultline, watch, --listen, "0.0.0.0:7470", --metrics, "0.0.0.0:7471", --out, /data]
          env:
            - {name: FAULTLINE_TOKEN, valueFrom: {secretKeyRef: {name: faultline, key: token}}}
            - {name: STATE_DIRECTORY, value: /data}
          resources: {requests: {cpu: "1", memory: 1Gi}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
