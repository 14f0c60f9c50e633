//go:build gpu

package cuda

// #include "loader.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"gorgonia.org/cu"
)

// oldestFor13 is Turing, the oldest architecture that CUDA 13 supports.
const oldestFor13 = 75

// place is where one major version of a toolkit's library may be.
type place struct {
	folder string
	major  int
}

func (p place) fileName(library string) string { return fmt.Sprintf("%s.so.%d", library, p.major) }

// listPlaces returns the places to try, best first. Folders that the user names come before the others.
// Within each group, the newest version that the driver supports comes first. But if a card is too old for
// CUDA 13, every place of CUDA 12 does.
func listPlaces() (places []place) {
	newest, oldCard := newestMajor, false
	if start() == nil { // NVRTC works without a driver too.
		newest, oldCard = min(newest, cu.Version()/1000), hasOldCard()
	}
	for _, folders := range [][]string{chosenFolders(), namedToolkits(), usualFolders()} {
		for major := newest; major >= oldestMajor; major-- {
			for _, folder := range folders {
				places = append(places, place{folder, major})
			}
		}
	}
	if oldCard {
		slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(a.major, b.major) })
	}
	return places
}

func hasOldCard() bool {
	count, _ := Count() // A failure is reported when a device is opened.
	for index := range count {
		if p, err := Describe(index); err == nil && p.Architecture < oldestFor13 {
			return true
		}
	}
	return false
}

// bindToolkit opens one of the toolkit's libraries from the first place that has a working copy.
func bindToolkit(library C.enum_library, title, name, companion string) (unsafe.Pointer, error) {
	var causes []string
	for _, p := range toolkitPlaces() {
		handle, err := bind(library, []string{p.folder}, p.fileName(name), p.fileName(companion))
		if err == nil {
			return handle, nil
		}
		causes = append(causes, err.Error())
	}
	slices.Sort(causes)
	return nil, fmt.Errorf("no %s that this driver supports: install it, or set CUDA_HOME (%s)",
		title, strings.Join(slices.Compact(causes), "; "))
}

func bindCompiler() error {
	handle, err := bindToolkit(C.COMPILER, "NVRTC", "libnvrtc", "libnvrtc-builtins")
	if err == nil && C.loader_protect_signals(handle) == 0 {
		return errors.New("cannot keep NVRTC from replacing the handlers of signals")
	}
	return err
}

func bindBLAS() error {
	_, err := bindToolkit(C.BLAS, "cuBLAS", "libcublas", "libcublasLt")
	return err
}

// compilerFile names the installed NVRTC without opening it. The file's own name holds its full version.
// It is empty if only the system's search could find one.
func compilerFile() string {
	for _, p := range toolkitPlaces() {
		if p.folder == "" {
			continue
		}
		if path, err := filepath.EvalSymlinks(filepath.Join(p.folder, p.fileName("libnvrtc"))); err == nil {
			return path
		}
	}
	return ""
}

// Versions opens NVRTC and cuBLAS, and returns their versions. That of a missing cuBLAS is "none".
func Versions() (compiler, blas string, err error) {
	if err := openCompiler(); err != nil {
		return "", "", err
	}
	blas = "none"
	if openBLAS() == nil {
		major, minor := blasVersion()
		blas = fmt.Sprintf("%d.%d", major, minor)
	}
	return compilerVersion(), blas, nil
}

// OpenBLAS opens cuBLAS, which is slow the first time. It says why, if the device cannot use it.
func (d *Device) OpenBLAS() error {
	if err := openBLAS(); err != nil {
		return err
	}
	if major, _ := blasVersion(); major >= 13 && d.Architecture < oldestFor13 {
		return fmt.Errorf("cuBLAS %d does not support %s: install that of CUDA 12", major, d.Name)
	}
	return nil
}
