//go:build gpu

package gputest

// #cgo LDFLAGS: -ldl
// #include <dlfcn.h>
// #include <stdlib.h>
//
// static void *simulator;
//
// static int attach(const char *path) { return (simulator = dlopen(path, RTLD_NOW)) != NULL; }
// static int attached(void) { return simulator != NULL; }
// static long long get(const char *name) { return ((long long (*)(const char *))dlsym(simulator, "sim_get"))(name); }
// static void set(const char *name, long long value) { ((void (*)(const char *, long long))dlsym(simulator, "sim_set"))(name, value); }
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"
)

// Number names one of the simulator's settings or counters. A setting starts from the environment
// variable of its name, with GPUTRAIN_SIM_ in front.
type Number string

// The settings.
const (
	Devices         Number = "DEVICES"           // 2 by default
	Memory          Number = "MEMORY"            // bytes of each device; 4 GiB by default
	Multiprocessors Number = "MULTIPROCESSORS"   // 2 by default
	Architecture    Number = "ARCHITECTURE"      // 10·major + minor; 90 by default
	Seed            Number = "SEED"              // of the order of blocks and threads
	StartError      Number = "START_ERROR"       // the result of cuInit
	FailAt          Number = "FAIL_AT"           // The call that brings Calls to this value fails.
	FailForGood     Number = "FAIL_FOR_GOOD"     // If 1, that failure breaks the context, as a fault in a kernel does.
	WeakOrdering    Number = "WEAK_ORDERING"     // If 1, blocks see only those of each other's writes that are fenced or atomic.
	SignalInCompile Number = "SIGNAL_IN_COMPILE" // the number of a signal that arrives during each compile
)

// The counters, over all devices.
const (
	Calls            Number = "CALLS"    // that can fail on hardware
	Launches         Number = "LAUNCHES" // of kernels and fills
	Products         Number = "PRODUCTS" // by cuBLAS
	Waits            Number = "WAITS"
	Uploads          Number = "UPLOADS"
	UploadBytes      Number = "UPLOAD_BYTES"
	Downloads        Number = "DOWNLOADS"
	DownloadBytes    Number = "DOWNLOAD_BYTES"
	Allocations      Number = "ALLOCATIONS"
	Frees            Number = "FREES"  // On hardware, each waits for every stream.
	Blocks           Number = "BLOCKS" // in all launches
	PeakBytes        Number = "PEAK_BYTES"
	Live             Number = "LIVE" // allocations, streams, events, modules and handles not yet freed
	Compilations     Number = "COMPILATIONS"
	PeakCompilations Number = "PEAK_COMPILATIONS" // the most at one time
	Violations       Number = "VIOLATIONS"        // breaches of CUDA's rules, each described on standard error
)

// The major version of each library that has been opened, or 0.
const (
	NVRTC  Number = "NVRTC"
	CuBLAS Number = "CUBLAS"
)

// Main is a TestMain that puts the process and its children on the simulator, and fails the run if a
// rule was broken. With GPUTRAIN_TEST_HARDWARE=1 it leaves them on the machine's own GPU.
func Main(m *testing.M) {
	if !OnHardware() {
		if err := install(os.Setenv); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	status := m.Run()
	if Violations.Get() > 0 {
		fmt.Fprintln(os.Stderr, "FAIL: the tests broke rules of the simulated GPU")
		status = 1
	}
	os.Exit(status)
}

// OnHardware reports whether Main is to leave the process on the machine's own GPU.
func OnHardware() bool { return os.Getenv("GPUTRAIN_TEST_HARDWARE") == "1" }

// Use is Main for one test, in a package that has other tests too. The process keeps the simulator's
// libraries afterwards.
func Use(t *testing.T) {
	t.Helper()
	if err := install(func(name, value string) error { t.Setenv(name, value); return nil }); err != nil {
		t.Fatal(err)
	}
	before := Violations.Get()
	t.Cleanup(func() {
		if Violations.Get() > before {
			t.Error("the test broke rules of the simulated GPU")
		}
	})
}

func install(setenv func(name, value string) error) error {
	variables, err := Environment(13)
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, setenv(name, value))
	}
	if err != nil {
		return err
	}
	path := C.CString(filepath.Join(os.Getenv("GPUTRAIN_CUDA_PATH"), "libcuda.so.1"))
	defer C.free(unsafe.Pointer(path))
	if C.attach(path) == 0 {
		return errors.New("cannot open the simulated GPU")
	}
	return nil
}

// Simulated reports whether Main has put the process on the simulator.
func Simulated() bool { return C.attached() != 0 }

// Need skips a test on hardware.
func Need(t testing.TB) {
	t.Helper()
	if !Simulated() {
		t.Skip("this test needs the simulated GPU")
	}
}

// Get returns the number's value, which is 0 on hardware.
func (n Number) Get() int64 {
	if !Simulated() {
		return 0
	}
	name := C.CString(string(n))
	defer C.free(unsafe.Pointer(name))
	return int64(C.get(name))
}

// Set changes the number until the test ends. On hardware it skips the test.
func (n Number) Set(t testing.TB, value int64) {
	t.Helper()
	Need(t)
	former := n.Get()
	t.Cleanup(func() { n.set(former) })
	n.set(value)
}

func (n Number) set(value int64) {
	name := C.CString(string(n))
	defer C.free(unsafe.Pointer(name))
	C.set(name, C.longlong(value))
}

// Count returns how much work adds to each of the counters of traffic.
func Count(work func()) map[Number]int64 {
	counts := map[Number]int64{}
	for _, n := range []Number{Calls, Launches, Products, Waits, Uploads, UploadBytes, Downloads, DownloadBytes, Allocations, Frees, Blocks, Compilations} {
		counts[n] = n.Get()
	}
	work()
	for n, before := range counts {
		counts[n] = n.Get() - before
	}
	return counts
}
