# SCREENSHOTS is a folder in which browser-test leaves a picture of each page.
SCREENSHOTS ?=
PLAYGROUND_FLAGS ?=

.PHONY: browser-test playground readme-assets reasons

browser-test: ## Test the page and the report in headless Chromium
	$(if $(SCREENSHOTS),mkdir -p '$(SCREENSHOTS)')
	tools="$$(hack/tools.sh chromium)" && PATH="$$tools:$$PATH" \
		go test -tags browser -count=1 ./internal/report/web $(if $(SCREENSHOTS),-screenshots '$(abspath $(SCREENSHOTS))')

playground: ## Leave a real control plane running with the VM storm (to only watch: PLAYGROUND_FLAGS=--dry-run)
	go build -o bin/playground ./test/playground
	tools="$$(hack/tools.sh $(E2E_TOOLS))" && PATH="$$tools:$$PATH" exec bin/playground $(PLAYGROUND_FLAGS)

readme-assets: build ## Redo the README's plan and its picture of the report
	tools="$$(hack/tools.sh chromium)" && PATH="$$tools:$$PATH" go run -tags browser ./hack/readmeassets bin/descheduler

reasons: ## Rewrite docs/reasons.md from the table of advice
	go test ./internal/report -run TestThePageOfReasonsIsCurrent -update
