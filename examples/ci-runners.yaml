# Self-hosted GitHub Actions runners that take one job each, and stop when GitHub rejects their version.
# Needs runner pools to be on in this namespace. To adapt it: your image, your URL, and a Secret
# whose `token` is a registration token. Those expire after an hour, so something has to renew it.
apiVersion: jobwarden.dev/v1alpha1
kind: RunnerPool
metadata: {name: ci}
spec:
  replicas: 2
  minRunners: 1
  maxRunners: 10
  # A runner that ends sooner did no work, so the next one waits: 5 s, doubling up to 5 minutes.
  minRunTime: 20s
  template:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: runner
          # Raising the version here is what releases a parked pool.
          image: registry.example/actions-runner:2.329.0
          command:
            - sh
            - -c
            - ./config.sh --unattended --ephemeral --disableupdate --url "$URL" --token "$TOKEN" && exec ./run.sh
          env:
            # Without this, a rejected runner exits 0, and is only backed off.
            - {name: ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE, value: "1"}
            - {name: URL, value: "https://github.com/your-organisation"}
            - name: TOKEN
              valueFrom: {secretKeyRef: {name: runner-registration, key: token}}
          resources:
            requests: {cpu: "1", memory: 2Gi}
