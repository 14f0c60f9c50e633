// Package gputest provides a simulated GPU: stand-ins for the CUDA driver, cuBLAS and NVRTC that run
// the real kernel source on the host, under the real bindings. It needs g++, on Linux and x86-64.
//
// The simulator is strict, since it stands between a bug and a user. It is a test double, and its
// times mean nothing.
package gputest

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed simulator
var sources embed.FS

// Environment builds the simulator if need be, and returns the variables that put a program on it.
// Its libraries carry the names of the given major version of CUDA, 12 or 13.
func Environment(major int) ([]string, error) {
	folder, err := build()
	if err != nil {
		return nil, fmt.Errorf("building the simulated GPU: %w", err)
	}
	return []string{
		"GPUTRAIN_CUDA_PATH=" + filepath.Join(folder, fmt.Sprint("cuda", major)),
		"GPUTRAIN_KERNEL_CACHE=" + filepath.Join(folder, "kernels"),
		fmt.Sprint("GPUTRAIN_SIM_CUDA=", 1000*major),
	}, nil
}

// build returns the simulator's folder. That is in the user's cache, and named after its sources.
func build() (string, error) {
	files, err := fs.Sub(sources, "simulator")
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	names, _ := fs.Glob(files, "*") // Neither the pattern nor an embedded file can fail.
	for _, name := range names {
		content, _ := fs.ReadFile(files, name)
		digest.Write(content)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	parent := filepath.Join(cache, "gputrain")
	folder := filepath.Join(parent, fmt.Sprintf("simulator-%x", digest.Sum(nil)[:8]))
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}

	// The folder appears whole or not at all, so processes may race to build it.
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(parent, "draft-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	if err := compile(files, draft); err != nil {
		return "", err
	}
	if err := os.Rename(draft, folder); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return folder, nil
}

// compile builds the simulator, and a folder of CUDA's libraries for each major version.
func compile(files fs.FS, folder string) error {
	if err := os.CopyFS(folder, files); err != nil {
		return err
	}
	link := func(arguments ...string) error {
		command := exec.Command("g++", append([]string{"-shared", "-fPIC"}, arguments...)...)
		command.Dir = folder
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	}
	err := link("-std=c++17", "-O1", "-fvisibility=hidden", "-ftls-model=initial-exec", "-pthread",
		"-Wl,-soname,simulator.so", "-o", "simulator.so", "simulator.cc", "-ldl")
	if err != nil {
		return err
	}
	for _, major := range []string{"12", "13"} {
		libraries := filepath.Join(folder, "cuda"+major)
		err = errors.Join(err, os.Mkdir(libraries, 0o700), os.Symlink("../simulator.so", filepath.Join(libraries, "libcuda.so.1")))
		for _, name := range []string{"CUBLAS", "NVRTC"} {
			file := filepath.Join(libraries, "lib"+strings.ToLower(name)+".so."+major)
			err = errors.Join(err, link(fmt.Sprintf("-DNAME=%q", name), "-DMAJOR="+major, "-o", file, "-xc", "library.c", "-xnone", "simulator.so"))
		}
	}
	return err
}
