version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    lll:
      line-length: 120
      tab-width: 4
    # Imports point one way: hosts and inbound packages, then services, then the core and the ports.
    # In lax mode the longest matching prefix decides, and a trailing $ matches one package alone.
    depguard:
      rules:
        core:
          list-mode: lax
          files: ["**/shared/internal/core/**", "!$test"]
          allow:
            - github.com/agent-reach/agent-reach/shared/internal/core
            - github.com/agent-reach/agent-reach/shared/internal/third_party
            - net/url
          deny:
            - {pkg: &internal github.com/agent-reach/agent-reach/shared/internal, desc: The core imports no other layer.}
            - {pkg: net, desc: The core does no I/O.}
            - {pkg: os, desc: The core does no I/O.}
        service:
          list-mode: lax
          files: ["**/shared/internal/service/**", "!$test"]
          allow:
            - github.com/agent-reach/agent-reach/shared/internal/core
            - github.com/agent-reach/agent-reach/shared/internal/service
            - github.com/agent-reach/agent-reach/shared/internal/store$
            - github.com/agent-reach/agent-reach/shared/internal/queue$
            - github.com/agent-reach/agent-reach/shared/internal/outbound/delivery$
            - github.com/agent-reach/agent-reach/shared/internal/outbound/embeddings$
            - github.com/agent-reach/agent-reach/shared/internal/telemetry$
            - github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing$
          deny:
            - {pkg: *internal, desc: "A service knows the core, other services and the ports, but no back end."}
            - {pkg: net/http, desc: HTTP belongs in inbound and outbound.}
        ports:
          list-mode: lax
          files: ["**/shared/internal/{store,queue,outbound,telemetry}/**", "!$test"]
          deny:
            - {pkg: github.com/agent-reach/agent-reach/shared/internal/service, desc: Services call the ports.}
            - {pkg: github.com/agent-reach/agent-reach/shared/internal/inbound, desc: A port knows no way in.}
            - {pkg: github.com/agent-reach/agent-reach/shared/internal/host, desc: A port knows no host.}
        inbound:
          list-mode: lax
          files: ["**/shared/internal/inbound/**", "!$test"]
          allow:
            - github.com/agent-reach/agent-reach/shared/internal/core
            - github.com/agent-reach/agent-reach/shared/internal/inbound
            - github.com/agent-reach/agent-reach/shared/internal/service
            - github.com/agent-reach/agent-reach/shared/internal/store$
            - github.com/agent-reach/agent-reach/shared/internal/telemetry$
            - github.com/agent-reach/agent-reach/shared/internal/telemetry/tracing$
          deny:
            - {pkg: *internal, desc: "A way in calls services, and knows no host or back end."}
        hosts:
          list-mode: lax
          files: ["**/shared/internal/**", "!**/shared/internal/{host,test}/**", "!$test"]
          deny:
            - {pkg: github.com/aws/aws-lambda-go, desc: Only the host knows Lambda's events.}
            - {pkg: github.com/agent-reach/agent-reach/shared/app, desc: Only binaries import the wiring.}
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - golines
  settings:
    golines:
      max-len: 120
      tab-len: 4
      reformat-tags: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
