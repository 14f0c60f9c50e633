//go:build gpu

package cuda

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// chosenFolders lists the folders of PathVariable.
func chosenFolders() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(PathVariable)), func(folder string) bool { return folder == "" })
}

// usualFolders lists where cuBLAS and NVRTC get installed: a toolkit that the user names, the
// system's search path (""), conda and Python environments, and NVIDIA's default places.
func usualFolders() []string {
	var folders []string
	add := func(prefix string, patterns ...string) {
		if filepath.IsAbs(prefix) { // Code is never loaded from the working directory by accident.
			for _, pattern := range patterns {
				folders = append(folders, glob(prefix, pattern)...)
			}
		}
	}
	toolkit := []string{"lib64", "lib", "targets/x86_64-linux/lib"}
	wheels := "lib*/python3*/*-packages/nvidia/*/lib"

	add(os.Getenv("CUDA_HOME"), toolkit...)
	add(os.Getenv("CUDA_PATH"), toolkit...)
	folders = append(folders, "")
	add(os.Getenv("CONDA_PREFIX"), append(toolkit, wheels)...)
	add(os.Getenv("VIRTUAL_ENV"), wheels)
	if python, err := exec.LookPath("python3"); err == nil {
		add(filepath.Dir(filepath.Dir(python)), "lib", wheels)
	}
	add("/usr/local", "cuda/lib64", "cuda-*/lib64", wheels)
	add("/opt", "cuda/lib64")
	add(os.Getenv("HOME"), ".local/"+wheels)
	return folders
}

// glob lists the matches of a pattern under a folder, whose own name is taken literally.
func glob(folder, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(folder), pattern) // Only a malformed pattern is an error.
	for i, match := range matches {
		matches[i] = filepath.Join(folder, match)
	}
	return matches
}
