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

// namedToolkits lists the library folders of the toolkits that the user names.
func namedToolkits() []string {
	return append(toolkitFolders(os.Getenv("CUDA_HOME")), toolkitFolders(os.Getenv("CUDA_PATH"))...)
}

// usualFolders lists where else cuBLAS and NVRTC get installed: the system's search path (""), conda and
// Python environments, and NVIDIA's default places.
func usualFolders() []string {
	const wheels = "lib*/python3*/*-packages/nvidia/*/lib"
	conda, python := os.Getenv("CONDA_PREFIX"), ""
	if program, err := exec.LookPath("python3"); err == nil {
		python = filepath.Dir(filepath.Dir(program))
	}
	return slices.Concat(
		[]string{""},
		toolkitFolders(conda),
		foldersUnder(conda, wheels),
		foldersUnder(os.Getenv("VIRTUAL_ENV"), wheels),
		foldersUnder(python, "lib", wheels),
		foldersUnder("/usr/local", "cuda/lib64", "cuda-*/lib64", wheels),
		foldersUnder("/opt", "cuda/lib64"),
		foldersUnder(os.Getenv("HOME"), ".local/"+wheels),
	)
}

func toolkitFolders(prefix string) []string {
	return foldersUnder(prefix, "lib64", "lib", "targets/x86_64-linux/lib")
}

func foldersUnder(prefix string, patterns ...string) (folders []string) {
	if !filepath.IsAbs(prefix) { // Code is never loaded from the working directory by accident.
		return nil
	}
	for _, pattern := range patterns {
		folders = append(folders, glob(prefix, pattern)...)
	}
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
