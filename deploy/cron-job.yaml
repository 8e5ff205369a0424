# Uploads a snapshot to a shared server each night. It needs collector.yaml, an image built from the Containerfile, and:
#
#   kubectl create secret generic upload --namespace kubereach \
#     --from-literal=cluster=NAME --from-literal=url=https://SERVER --from-file=token=FILE
#
# FILE holds the server's upload token. NAME must be this cluster's alone, since that token cannot use another's name.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: collect
  namespace: kubereach
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 3600
      template:
        spec:
          serviceAccountName: collector
          restartPolicy: Never
          nodeSelector:
            kubernetes.io/os: linux
          securityContext:
            # The image names a user. OpenShift assigns one of its own, and would refuse a fixed `runAsUser`.
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: collect
              image: kubereach:0.1.0 # No image is published: put the name of your own build here.
              workingDir: /work
              command:
                - sh
                - -euc
                # The token goes through a pipe, since anyone on the node can see a command's arguments.
                - |
                  kubereach collect --cluster "$CLUSTER" --output snapshot.tar.gz
                  printf 'Authorization: Bearer %s' "$KUBEREACH_TOKEN" |
                    curl --silent --show-error --fail-with-body --retry 5 --header @- \
                      --request POST --upload-file snapshot.tar.gz "${KUBEREACH_URL%/}/api/v1/snapshots"
              env:
                - name: CLUSTER
                  valueFrom:
                    secretKeyRef: {name: upload, key: cluster}
                - name: KUBEREACH_URL
                  valueFrom:
                    secretKeyRef: {name: upload, key: url}
                - name: KUBEREACH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: upload, key: token}
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - name: work
                  mountPath: /work
          volumes:
            - name: work
              emptyDir: {}
