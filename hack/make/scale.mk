NODES ?= 1000

.PHONY: bench-scale bench-planner bench-vms

bench-scale: build ## Compare time and memory with upstream on a real API server (NODES=5000 for the largest cluster)
	go build -tags bench -o bin/bench-scale ./test/bench/scale
	upstream="$$(hack/upstream.sh)" && tools="$$(hack/tools.sh etcd kube-apiserver)" && \
		PATH="$$tools:$$PATH" bin/bench-scale -nodes $(NODES) -ours bin/descheduler -upstream "$$upstream"

bench-planner: ## Time the planner alone, on large clusters and on varied ones
	go test -tags bench -run '^$$' -bench . -benchtime 6s -timeout 30m ./test/bench/scale

bench-vms: build ## Measure a run's time and memory with ten VMs a node, their readings and a week of history
	go build -tags bench -o bin/bench-scale ./test/bench/scale
	tools="$$(hack/tools.sh etcd kube-apiserver)" && PATH="$$tools:$$PATH" bin/bench-scale -vms -nodes $(NODES) -ours bin/descheduler
