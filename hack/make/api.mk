.PHONY: api-check api-release

api-check: ## Fail on an incompatible change to the Go API under pkg/
	go run ./hack/apidiff

api-release: ## Record this checkout's Go API as the released one
	go run ./hack/apidiff -describe . > hack/apidiff/released.txtar
