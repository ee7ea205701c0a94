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
    depguard:
      rules:
        connectors-know-no-plans:
          files: ["**/sources/**", "**/sinks/**", "**/connector/**", "**/internal/format/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/internal/plan
            - pkg: github.com/mbatch-engine/mbatch/internal/engine
        operators-know-no-connectors:
          files: ["**/internal/operator/**", "**/internal/expr/**", "!$test"]
          deny:
            - pkg: github.com/mbatch-engine/mbatch/connector
            - pkg: github.com/mbatch-engine/mbatch/internal/plan
            - pkg: github.com/mbatch-engine/mbatch/internal/engine
            - pkg: github.com/mbatch-engine/mbatch/internal/storage
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-parallel-runners: true
