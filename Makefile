.DEFAULT_GOAL := help
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

TAGS := e2e,browser,bench
FUZZTIME ?= 30s

.PHONY: help build test race vet lint vuln fuzz ci

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/descheduler
	go build -ldflags '$(LDFLAGS)' -o bin/descheduler ./cmd/descheduler

test: ## Run the tests that need nothing but Go
	go test ./...

race: ## Run them under the race detector
	go test -race -timeout 30m ./...

vet: ## Type-check all code, under every build tag
	go vet -tags $(TAGS) ./...
	go vet -C examples/plugin ./...
	go vet -C hack/etcd ./...

lint: ## Run golangci-lint on all code, tests included
	tools="$$(hack/tools.sh golangci-lint)"; export PATH="$$tools:$$PATH"; \
		for module in . examples/plugin hack/etcd; do \
			(cd $$module && golangci-lint run --config '$(CURDIR)/.golangci.yml' --build-tags $(TAGS) ./...); \
		done

vuln: ## Look for known vulnerabilities in what the binary calls
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./cmd/descheduler

fuzz: ## Fuzz each reader for FUZZTIME (default 30s)
	grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z]+' pkg internal | sed 's/:func / /' | while read -r file name; do \
		go test "./$$(dirname $$file)" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s; \
	done

ci: ## Run all that CI runs
	.ci/run

include $(wildcard hack/make/*.mk)
