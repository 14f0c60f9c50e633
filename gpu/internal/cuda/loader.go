//go:build gpu

package cuda

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "loader.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"gorgonia.org/cu"
)

// PathVariable names the environment variable that lists folders to search before any other.
const PathVariable = "GPUTRAIN_CUDA_PATH"

// The major versions of CUDA that the package works with.
const oldestMajor, newestMajor = 12, 13

// A process can hold one copy of each library, so these are the package's only global state. Each library
// is opened when it is first needed.
var (
	start         = sync.OnceValue(startDriver)
	toolkitPlaces = sync.OnceValue(listPlaces)
	openCompiler  = sync.OnceValue(bindCompiler)
	openBLAS      = sync.OnceValue(bindBLAS)
)

func startDriver() error {
	// Containers and WSL mount the driver in folders that the system's search may lack.
	folders := append(chosenFolders(), "", "/usr/local/nvidia/lib64", "/usr/lib/wsl/lib")
	if _, err := bind(C.DRIVER, folders, "libcuda.so.1", ""); err != nil {
		return fmt.Errorf("no NVIDIA driver: %w", err)
	}
	switch code := int(C.loader_start_driver()); code {
	case int(cu.Success):
	case int(cu.NoDevice):
		return errNoDevice
	default:
		return fmt.Errorf("the NVIDIA driver does not start: %s", describe(code))
	}
	version := cu.Version()
	if version/1000 < oldestMajor {
		return fmt.Errorf("the NVIDIA driver is too old: it supports CUDA %s, and %d is needed", versionText(version), oldestMajor)
	}
	return nil
}

var errNoDevice = errors.New("no CUDA device: the NVIDIA driver finds none, or CUDA_VISIBLE_DEVICES hides them")

// bind opens a library from the first folder that has a working copy. The folder "" is the system's
// own search. A companion, which the library asks for by name, is opened from the same folder first.
func bind(library C.enum_library, folders []string, name, companion string) (unsafe.Pointer, error) {
	err := fmt.Errorf("%s was not found", name)
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if folder != "" {
			if _, missing := os.Stat(path); missing != nil {
				continue
			}
			if beside := glob(folder, companion+"*"); companion != "" && len(beside) > 0 {
				_, _ = openLibrary(beside[0]) // If that matters, the library itself fails.
			}
		}
		handle, cause := openLibrary(path)
		if cause == nil {
			C.loader_bind(library, handle)
			return handle, nil
		}
		if !strings.HasPrefix(cause.Error(), name+": cannot open") {
			err = cause
		}
	}
	return nil, err
}

func openLibrary(path string) (handle unsafe.Pointer, err error) {
	runtime.LockOSThread() // The text of the error belongs to the thread.
	defer runtime.UnlockOSThread()
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	if cause := C.loader_open(name, &handle); cause != nil {
		return nil, errors.New(C.GoString(cause))
	}
	return handle, nil
}

func versionText(version int) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }
