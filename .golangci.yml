version: "2"
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
  exclusions:
    presets:
      - std-error-handling
  settings:
    revive:
      rules:
        - name: exported
          arguments: [disableChecksOnMethods]
        - name: package-comments
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: var-naming
    # Imports point one way. The compiler refuses those that would close a circle, and these rules the rest.
    depguard:
      rules:
        # Commands are built on the library, and a program that has no command line links none of their parts.
        library:
          list-mode: lax
          files: ["${config-path}/batch/**", "${config-path}/groupstate/**", "${config-path}/dataframe/**", "${config-path}/internal/frontend/session/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/cli
            - pkg: github.com/mbatch-engine/mbatch/internal/tool/broker
            - pkg: github.com/mbatch-engine/mbatch/internal/tool/compare
            - pkg: github.com/mbatch-engine/mbatch/internal/tool/spark
            - pkg: github.com/mbatch-engine/mbatch/internal/tool/ui
            - pkg: github.com/spf13
        # The engine runs plans, and knows connectors only by their interfaces.
        engine:
          list-mode: lax
          files: ["${config-path}/internal/runtime/stream/**", "${config-path}/internal/runtime/task/**", "${config-path}/internal/state/checkpoint/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/internal/frontend/sql
            - pkg: github.com/mbatch-engine/mbatch/sinks
            - pkg: github.com/mbatch-engine/mbatch/sources
        # A plan says what to compute, and not how.
        plan:
          list-mode: lax
          files: ["${config-path}/internal/plan/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/internal/state/checkpoint
            - pkg: github.com/mbatch-engine/mbatch/internal/runtime/operator
            - pkg: github.com/mbatch-engine/mbatch/internal/state
            - pkg: github.com/mbatch-engine/mbatch/internal/storage
            - pkg: github.com/mbatch-engine/mbatch/sinks
            - pkg: github.com/mbatch-engine/mbatch/sources
        # Operators know no connector, plan, goroutine or file.
        operators:
          list-mode: lax
          files: ["${config-path}/internal/runtime/operator/**", "${config-path}/internal/function/expr/**", "${config-path}/internal/function/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/connector
            - pkg: github.com/mbatch-engine/mbatch/internal/state/checkpoint
            - pkg: github.com/mbatch-engine/mbatch/internal/plan
            - pkg: github.com/mbatch-engine/mbatch/internal/storage
            - pkg: github.com/mbatch-engine/mbatch/offsets
            - pkg: github.com/mbatch-engine/mbatch/sinks
            - pkg: github.com/mbatch-engine/mbatch/sources
            - pkg: golang.org/x/sync
            - pkg: net$
            - pkg: os
        # State knows nothing of what is computed with it.
        state:
          list-mode: lax
          files: ["${config-path}/internal/state/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/connector
            - pkg: github.com/mbatch-engine/mbatch/internal/function/expr
            - pkg: github.com/mbatch-engine/mbatch/internal/plan
            - pkg: github.com/mbatch-engine/mbatch/internal/frontend/sql
        # Connectors know Arrow, formats, storage and offsets, and never plans.
        connectors:
          list-mode: lax
          files: ["${config-path}/connector/**", "${config-path}/sources/**", "${config-path}/sinks/**", "${config-path}/internal/connectors/**", "${config-path}/internal/format/**", "${config-path}/internal/storage/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/batch
            - pkg: github.com/mbatch-engine/mbatch/dataframe
            - pkg: github.com/mbatch-engine/mbatch/internal/frontend
            - pkg: github.com/mbatch-engine/mbatch/internal/function
            - pkg: github.com/mbatch-engine/mbatch/internal/plan
            - pkg: github.com/mbatch-engine/mbatch/internal/runtime
            - pkg: github.com/mbatch-engine/mbatch/internal/state
            - pkg: github.com/mbatch-engine/mbatch/internal/tool
        # Formats and storage serve connectors, and know none of them.
        formats:
          list-mode: lax
          files: ["${config-path}/internal/format/**", "${config-path}/internal/options/**", "${config-path}/internal/storage/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/internal/connectors
        # These are pure arithmetic.
        arithmetic:
          list-mode: lax
          files: ["${config-path}/ratecontrol/**", "${config-path}/offsets/**", "!$test"]
          deny:
            - pkg: github.com
            - pkg: net
            - pkg: os
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
