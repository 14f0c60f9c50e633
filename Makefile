GO            ?= go
GOLANGCI_LINT ?= golangci-lint
VERSION       ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
GO_LDFLAGS    := -X main.version=$(VERSION)

# The linter's cache holds absolute paths, so one shared with another checkout gives false findings.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/.cache/golangci-lint

# Each assembly generator is a module of its own, so that users do not download avo.
GENERATORS := $(patsubst %/go.mod,%,$(wildcard */*/_generate/go.mod))
PLATFORMS  := $(foreach os,linux darwin windows,$(foreach arch,amd64 arm64,$(os)-$(arch)))
ARCHIVES   := $(addprefix dist-,$(PLATFORMS))

.PHONY: build test test-cpu test-gpu vet lint generate dist dist-cuda $(ARCHIVES) clean

# bin/gputrain in pure Go, with the CPU backend alone. `make gpu` builds it with CUDA too.
build:
	CGO_ENABLED=0 $(GO) build -ldflags '$(GO_LDFLAGS)' -o bin/gputrain ./cmd/gputrain

# Targets gpu, test-gpu and gpu-bundle.
-include gpu.mk

test: test-cpu test-gpu

# The packages that hold assembly, or drive it, run again on the portable code.
test-cpu:
	$(GO) test ./...
	$(GO) test -tags purego ./cpu/... ./internal/simd/...

vet:
	$(GO) vet ./...
	$(GO) vet -tags purego ./cpu/... ./internal/simd/...
	gpu/scripts/with-cuda $(GO) vet -tags gpu ./...

lint:
	$(GOLANGCI_LINT) run ./...
	gpu/scripts/with-cuda $(GOLANGCI_LINT) run --build-tags gpu,purego ./...
	for module in $(GENERATORS); do (cd $$module && $(GOLANGCI_LINT) run ./...) || exit; done

generate:
	$(GO) generate ./...

# One archive in dist/ for each platform, and one for Linux on amd64 with CUDA.
dist: $(ARCHIVES) dist-cuda
	cd dist && sha256sum gputrain-$(VERSION)-*.tar.gz gputrain-$(VERSION)-*.zip > SHA256SUMS

# $(call archive,PLATFORM) adds the manual to that platform's folder and packs it.
folder = gputrain-$(VERSION)-$(1)
define archive
	cp -R $(wildcard README.md CHANGELOG.md LICENSE docs examples) dist/$(call folder,$(1))/
	cd dist && $(if $(filter windows-%,$(1)),rm -f $(call folder,$(1)).zip && zip -qr $(call folder,$(1)).zip,tar -czf $(call folder,$(1)).tar.gz) $(call folder,$(1))
	rm -r dist/$(call folder,$(1))
endef

$(ARCHIVES): dist-%:
	CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) \
		$(GO) build -trimpath -ldflags '-s -w $(GO_LDFLAGS)' -o dist/$(call folder,$*)/ ./cmd/gputrain
	$(call archive,$*)

dist-cuda: gpu
	install -D bin/gputrain dist/$(call folder,linux-amd64-cuda)/gputrain
	$(call archive,linux-amd64-cuda)

clean:
	rm -rf bin dist
