version: "2"
run:
  build-tags: [e2e, browser, bench]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    # The layers, from the bottom: cluster and policy; framework; plugins and internal; app; main.
    depguard:
      rules:
        cluster:
          list-mode: lax
          files: ["**/pkg/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/evenkeel-io/descheduler, desc: pkg/cluster imports API types only}
        policy:
          list-mode: lax
          files: ["**/pkg/policy/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/internal/file/document
            - github.com/evenkeel-io/descheduler/internal/file/suggest
          deny:
            - {pkg: github.com/evenkeel-io/descheduler, desc: pkg/policy imports API types only}
        framework:
          list-mode: lax
          files: ["**/pkg/framework/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/pkg/cluster
            - github.com/evenkeel-io/descheduler/pkg/policy
            - github.com/evenkeel-io/descheduler/pkg/framework
            - github.com/evenkeel-io/descheduler/internal/file/suggest
            - github.com/evenkeel-io/descheduler/internal/testing/fixture
          deny:
            - {pkg: github.com/evenkeel-io/descheduler, desc: the framework builds on cluster and policy}
        plugins:
          list-mode: lax
          files: ["**/pkg/plugins/*/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/pkg/cluster
            - github.com/evenkeel-io/descheduler/pkg/framework
          deny:
            - {pkg: github.com/evenkeel-io/descheduler, desc: "a plugin uses only what a third party can, and no other plugin"}
        internal:
          list-mode: lax
          files: ["**/internal/**", "!$test"]
          deny:
            - {pkg: github.com/evenkeel-io/descheduler/pkg/app, desc: app wires the internal packages together}
            - {pkg: github.com/evenkeel-io/descheduler/pkg/plugins, desc: plugins arrive through the registry}
        app:
          list-mode: lax
          files: ["**/pkg/app/**", "!$test"]
          deny:
            - {pkg: github.com/evenkeel-io/descheduler/pkg/plugins, desc: plugins arrive through the registry}
        main:
          list-mode: lax
          files: ["**/cmd/descheduler/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/pkg/app
            - github.com/evenkeel-io/descheduler/pkg/plugins
          deny:
            - {pkg: github.com/evenkeel-io/descheduler, desc: main only hands the registry to the app}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
