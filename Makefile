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
CROSS      := $(addprefix cross-,$(PLATFORMS))

# The packages whose arithmetic follows the instruction set. The tests of cpu try every set by themselves.
SOLVERS    := ./internal/cost ./model/... ./trainer/...
# The packages that share work among goroutines.
CONCURRENT := ./internal/parallel ./cpu/... ./dataset/... ./model/... ./trainer ./trainer/search ./trainer/internal/lockstep

# $(call packages_with,TAG) lists the packages that have a file for or against a build tag.
packages_with = $(addprefix ./,$(sort $(dir $(shell git grep -lE '^//go:build .*$(1)' -- '*.go'))))

# $(call build_for,PLATFORM) is `go build` for a platform such as linux-arm64.
build_for = CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$(1))) GOARCH=$(word 2,$(subst -, ,$(1))) $(GO) build

.PHONY: build test test-cpu test-gpu test-simd test-neon test-race vet lint generate check-generated
.PHONY: cross $(CROSS) dist dist-cuda $(ARCHIVES) clean

# bin/gputrain in pure Go, with the CPU backend alone. `make gpu` builds it with CUDA too.
build:
	CGO_ENABLED=0 $(GO) build -ldflags '$(GO_LDFLAGS)' -o bin/gputrain ./cmd/gputrain

# Targets gpu, test-gpu and gpu-bundle.
-include gpu.mk

# Targets library, wheel, test-python and lint-python.
-include python.mk

test: test-cpu test-gpu test-python

# The packages that hold assembly, or drive it, run again on the portable code.
test-cpu:
	$(GO) test ./...
	$(GO) test -tags purego ./cpu/... ./internal/simd/...

# The solvers at each instruction set that this processor has, but the widest, which test-cpu takes.
test-simd:
	@set -e; \
	chosen() { GPUTRAIN_SIMD=$$1 $(GO) run ./cmd/gputrain devices | grep -Eow 'portable|avx2|avx512|neon'; }; \
	widest=$$(chosen ''); \
	for level in portable avx2; do \
		[ $$level != $$widest ] || break; \
		(set -x; GPUTRAIN_SIMD=$$level $(GO) test -count=1 $(SOLVERS)); \
		[ $$widest != neon ] || break; \
	done

# The NEON routines under qemu-user: each by itself, and a few of the CPU device's cases, since emulation is slow.
ARM64_TEST = GOOS=linux GOARCH=arm64 CGO_ENABLED=0 $(GO) test -vet=off -exec qemu-aarch64
test-neon:
	$(ARM64_TEST) ./internal/simd
	$(ARM64_TEST) ./cpu -run '^TestConformance/neon/^(exponential,_pixels|tanimoto,_indicators|laplacian,_offset)$$'
	$(ARM64_TEST) ./cpu -run '^TestDescentConformance/neon/^(narrow|three_classes|own_graphs|sparse|sparse_classes)$$'

# Under -race, sync.Pool drops items on purpose, so allocations cannot be counted.
# The landmarks' float64 reference takes minutes there, and other tests run the same loops.
# The detector cannot see into assembly, so the device's other cases run on the portable code alone.
test-race:
	$(GO) test -race -skip 'AllocateNothing|LandmarkConformance|Conformance/(avx|neon)' $(CONCURRENT)

vet:
	$(GO) vet ./...
	$(GO) vet -tags purego ./cpu/... ./internal/simd/...
	gpu/scripts/with-cuda $(GO) vet -tags gpu ./...

lint:
	$(GOLANGCI_LINT) run ./...
	gpu/scripts/with-cuda $(GOLANGCI_LINT) run --build-tags gpu $(call packages_with,gpu)
	$(GOLANGCI_LINT) run --build-tags purego $(call packages_with,purego)
	for module in $(GENERATORS); do (cd $$module && $(GOLANGCI_LINT) run ./...) || exit; done

generate:
	$(GO) generate ./...

# Fails if generating changes or adds a file. Edits that were there before do not count.
check-generated:
	@set -e; \
	before=$$(mktemp); \
	trap 'rm $$before' EXIT; \
	checksums() { git ls-files -z --cached --others --exclude-standard | xargs -0 cksum; }; \
	checksums > $$before; \
	$(MAKE) generate; \
	checksums | diff $$before - || { echo 'FAIL: these files were stale; commit them as they are now' >&2; exit 1; }

# Compiles and links the command for every released platform. Without optimising, that is a quarter quicker.
cross: $(CROSS)

$(CROSS): cross-%:
	GOGC=400 $(call build_for,$*) -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null ./cmd/gputrain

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
	$(call build_for,$*) -trimpath -ldflags '-s -w $(GO_LDFLAGS)' -o dist/$(call folder,$*)/ ./cmd/gputrain
	$(call archive,$*)

dist-cuda: gpu
	install -D bin/gputrain dist/$(call folder,linux-amd64-cuda)/gputrain
	$(call archive,linux-amd64-cuda)

clean:
	rm -rf bin dist $(PACKAGE)/libgputrain.so $(PACKAGE)/launcher
