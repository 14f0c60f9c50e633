package job

import (
	"context"
	"os"

	"gputrain/dataset"
	"gputrain/dataset/formats"
)

// Source is where a job's rows come from: a file, or a table or an array in memory.
type Source interface {
	// Open starts to read the rows, from the first.
	Open(ctx context.Context, options dataset.Options) (dataset.Stream, error)
	// Bytes returns about how large the input is, or 0 if that is not known.
	Bytes() int64
}

// Path is the Source of a file in any of the formats.
type Path string

// Open implements Source.
func (p Path) Open(ctx context.Context, options dataset.Options) (dataset.Stream, error) {
	return formats.Open(ctx, string(p), options)
}

// Bytes implements Source.
func (p Path) Bytes() int64 {
	if info, err := os.Stat(string(p)); err == nil {
		return info.Size()
	}
	return 0
}

// pathOf returns the path of a source, or nothing if it is no file.
func pathOf(source Source) string {
	path, _ := source.(Path)
	return string(path)
}
