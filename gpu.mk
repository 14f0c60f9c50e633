# The CUDA build. gpu/scripts/with-cuda finds or fetches the headers.

GO      ?= go
GPU_ENV ?= gpu/scripts/with-cuda

# The other packages with tests that need the tag. Those tests have GPU in their names.
GPU_CLIENTS = $(sort $(dir $(shell grep -rl --include='*_test.go' --exclude-dir=.cache --exclude-dir=gpu '^//go:build gpu' .)))

.PHONY: gpu test-gpu gpu-bundle

# bin/gputrain with both backends. It needs no CUDA library to start.
gpu:
	$(GPU_ENV) $(GO) build -tags gpu -ldflags '$(GO_LDFLAGS)' -o bin/gputrain ./cmd/gputrain

# The GPU's tests, on the simulated device.
test-gpu:
	@if $(GPU_ENV) g++ --version >/dev/null; then \
		set -x; $(GPU_ENV) $(GO) test -tags gpu ./gpu/... $(if $(GPU_CLIENTS),&& $(GPU_ENV) $(GO) test -tags gpu -run GPU $(GPU_CLIENTS)); \
	elif [ "$(REQUIRE_GPU_TESTS)" = 1 ]; then \
		echo 'FAIL: the GPU tests are required, but need CUDA headers and g++' >&2; exit 1; \
	else \
		echo 'SKIPPED: the GPU tests, which need CUDA headers and g++' >&2; \
	fi

# dist/gpu-bundle.tar.xz: the tests and the benchmark, for a machine with a GPU but no Go.
# DATA=FOLDER adds the data sets of FOLDER/reference.tsv, and WHEEL=FILE a wheel.
gpu-bundle:
	GO='$(GO)' GO_LDFLAGS='$(GO_LDFLAGS)' $(GPU_ENV) gpu/scripts/bundle dist/gpu-bundle.tar.xz '$(DATA)' '$(WHEEL)'
