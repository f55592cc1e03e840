# Each parallel test has a control plane of its own, and mostly waits.
E2E_PARALLEL ?= 3
E2E_FLAGS ?=
E2E_TOOLS := etcd kube-apiserver kube-scheduler kube-controller-manager kubectl prometheus prometheus-node-exporter victoria-metrics kustomize helm

.PHONY: e2e
e2e: ## Test the built binary on a real control plane (one test: E2E_FLAGS='-run Storm -v')
	tools="$$(hack/tools.sh $(E2E_TOOLS))" && PATH="$$tools:$$PATH" \
		go test -tags e2e -count=1 -timeout 40m -parallel $(E2E_PARALLEL) -p 1 ./test/rig/... ./test/e2e/... $(E2E_FLAGS)
