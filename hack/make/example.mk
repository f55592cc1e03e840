.PHONY: example

example: ## Build and test examples/plugin, the module of docs/plugins.md, and the last release's example
	cd examples/plugin && go test ./... && go build -o ../../bin/example .
	bin/example validate --policy-config-file examples/plugin/policy.yaml
	mkdir -p out
	sed 's/maxAge/maxAg/; s/images: .*/images: []/' examples/plugin/policy.yaml > out/example-broken.yaml
	! bin/example validate --policy-config-file out/example-broken.yaml > out/example-broken.txt 2>&1
	grep 'did you mean "maxAge"' out/example-broken.txt
	grep 'images must list at least one image' out/example-broken.txt
	test/plugins/check.sh
