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
            - github.com/evenkeel-io/descheduler/pkg/cluster
            - github.com/evenkeel-io/descheduler/internal/file/document
            - github.com/evenkeel-io/descheduler/internal/file/suggest
          deny:
            - {pkg: github.com/evenkeel-io/descheduler, desc: pkg/policy knows no plugin and no stage}
        framework:
          list-mode: lax
          files: ["**/pkg/framework/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/pkg/cluster
            - github.com/evenkeel-io/descheduler/pkg/policy
            - github.com/evenkeel-io/descheduler/pkg/framework
            - github.com/evenkeel-io/descheduler/internal/file/suggest
            - github.com/evenkeel-io/descheduler/internal/testing/fixture
            # frameworktest trims objects as a run does.
            - github.com/evenkeel-io/descheduler/internal/observe/trim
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
        # The stages under internal: files; observe, act and report, which know nothing of each other; run, which joins them.
        file:
          list-mode: lax
          files: ["**/internal/file/**", "**/internal/kinds/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/internal/file
            - github.com/evenkeel-io/descheduler/internal/kinds
          deny:
            - {pkg: github.com/evenkeel-io/descheduler/internal, desc: "files come before every stage"}
        observe:
          list-mode: lax
          files: ["**/internal/observe/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/internal/file
            - github.com/evenkeel-io/descheduler/internal/kinds
            - github.com/evenkeel-io/descheduler/internal/observe
          deny:
            - {pkg: github.com/evenkeel-io/descheduler/internal, desc: "observing knows no later stage"}
        act:
          list-mode: lax
          files: ["**/internal/act/**", "!$test"]
          deny:
            - {pkg: github.com/evenkeel-io/descheduler/internal, desc: acting is given its cache and reports through hooks}
        report:
          list-mode: lax
          files: ["**/internal/report/**", "!**/internal/report/web/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/internal/file
            - github.com/evenkeel-io/descheduler/internal/kinds
            - github.com/evenkeel-io/descheduler/internal/report
          deny:
            - {pkg: github.com/evenkeel-io/descheduler/internal, desc: "a report is made of plans and histories; only the page knows a run or a simulation"}
        run:
          list-mode: lax
          files: ["**/internal/run/**", "!$test"]
          allow:
            - github.com/evenkeel-io/descheduler/internal/file
            - github.com/evenkeel-io/descheduler/internal/kinds
            - github.com/evenkeel-io/descheduler/internal/observe
            - github.com/evenkeel-io/descheduler/internal/act
            - github.com/evenkeel-io/descheduler/internal/report
            - github.com/evenkeel-io/descheduler/internal/run
          deny:
            - {pkg: github.com/evenkeel-io/descheduler/internal, desc: "the simulator and doctor build on the run"}
            - {pkg: github.com/evenkeel-io/descheduler/internal/report/web, desc: the page builds on the run}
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
