# The agent on every node. docs/install.md explains each privilege. Build the image from Containerfile,
# and make the token first:
#   kubectl create secret generic bpfprof --from-literal=token="$(openssl rand -hex 32)"
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bpfprof
spec:
  selector:
    matchLabels: {app: bpfprof}
  template:
    metadata:
      labels: {app: bpfprof}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      tolerations: [{operator: Exists}]
      containers:
        - name: bpfprof
          image: bpfprof:latest
          args: [serve, "--listen=0.0.0.0:9777", --token-file=/etc/bpfprof/token, --max-memory=200M, --max-overhead=1]
          ports: [{name: pprof, containerPort: 9777}]
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The runtime's own profile forbids reading other containers' /proc entries.
            appArmorProfile: {type: Unconfined}
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG, SYS_NICE, IPC_LOCK]
          volumeMounts:
            - {name: bpffs, mountPath: /sys/fs/bpf}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: token, mountPath: /etc/bpfprof, readOnly: true}
      volumes:
        - {name: bpffs, hostPath: {path: /sys/fs/bpf, type: Directory}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: token, secret: {secretName: bpfprof}}
