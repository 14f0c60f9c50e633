# The Python package.

PYTHON       ?= python3
RUFF         ?= ruff
MYPY         ?= mypy
PYTHON_FILES  = $(shell git ls-files '*.py')
PACKAGE      := python/gputrain

.PHONY: library wheel test-python lint-python

# $(call build_library,TAGS) builds the C interface and the command into one shared library.
build_library = $(GO) build -buildmode=c-shared -trimpath -tags $(1) -ldflags '-s -w $(GO_LDFLAGS)' \
	-o $(PACKAGE)/libgputrain.so ./cmd/gputrain

# The package's native files, in its folder. They have the CUDA backend where its headers can be had.
# GPU_ENV=false leaves it out.
library:
	@if $(GPU_ENV) true; then \
		set -x; $(GPU_ENV) $(call build_library,'library gpu'); \
	else \
		echo 'The library will have the CPU backend alone.' >&2; \
		set -x; CGO_ENABLED=1 $(call build_library,library); \
	fi
	rm -f $(PACKAGE)/libgputrain.h
	$(CC) -O2 -s -o $(PACKAGE)/launcher python/packaging/launcher.c -L$(PACKAGE) -lgputrain -Wl,-rpath,'$$ORIGIN'

# dist/gputrain-*.whl, for any Python from 3.10.
wheel:
	PYTHON='$(PYTHON)' python/packaging/build-wheel

# The package's tests, on the installed wheel. PYTEST_FLAGS='-k frame' selects some.
test-python:
	@if [ "$$(uname)" = Linux ] && $(PYTHON) -c 'import pip, pytest, sklearn' 2>/dev/null; then \
		$(MAKE) wheel && PYTHON='$(PYTHON)' python/packaging/test-wheel $(PYTEST_FLAGS); \
	elif [ "$(REQUIRE_PEERS)" = 1 ]; then \
		echo 'FAIL: the Python tests are required, but $(PYTHON) lacks pip, pytest or scikit-learn' >&2; exit 1; \
	else \
		echo 'SKIPPED: the Python tests, which need Linux, and pip, pytest and scikit-learn in $(PYTHON)' >&2; \
	fi

lint-python:
	$(RUFF) check $(PYTHON_FILES)
	$(RUFF) format --check $(PYTHON_FILES)
	$(MYPY) $(filter-out python/tests/%,$(PYTHON_FILES))
