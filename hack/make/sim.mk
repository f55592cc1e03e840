SEEDS ?= 1

.PHONY: demo bench-balance bench-simulated bench-traces fault-schedules

demo: build ## Simulate the VM storm, and write a page about it
	@mkdir -p out
	bin/descheduler simulate --report out/demo.html

bench-simulated: ## Run the scenarios over 100 seeds in the simulator
	go test ./internal/sim -count=1 -timeout 30m -run Targets -v -full

bench-balance: bench-simulated ## That, then four scenarios beside upstream on a real control plane (SEEDS=3 for more)
	upstream="$$(hack/upstream.sh)" && tools="$$(hack/tools.sh $(E2E_TOOLS))" && PATH="$$tools:$$PATH" \
		go test -tags bench ./test/bench/balance -count=1 -timeout 3h -parallel 4 -v -upstream "$$upstream" -seeds $(SEEDS)

fault-schedules: ## Hold the simulator to its invariants under 1,000 random fault schedules
	go test ./internal/sim -count=1 -timeout 30m -run FaultSchedule -schedules 1000

bench-traces: ## Play the real VMs' load in TRACES=DIR with no balancing, with history off, and as shipped
	go run ./test/bench/traces $(TRACE_FLAGS) "$(TRACES)"
