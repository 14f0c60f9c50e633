version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        # A message that cannot be printed has nowhere else to go.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    rules:
      # avo's generators read best with its instructions in scope.
      - path: _generate/
        text: "ST1001"
      # A deferred Close of something that was only read has nothing to report.
      - linters: [errcheck]
        source: "^\\s*defer .*\\.Close\\(\\)"

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
