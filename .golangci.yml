version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
  exclusions:
    rules:
      - path: chain/retries\.go$|^retries\.go$ # it takes each builder of a policy for *http.Response for a response
        linters: [bodyclose]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-naming
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: unused-parameter
        - name: var-naming

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
