package formats

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"
	"github.com/klauspost/compress/zip"

	"gputrain/dataset/internal/lines"
)

func isZip(start []byte) bool { return bytes.HasPrefix(start, []byte("PK\x03\x04")) }

// unzip replaces the content of a zip archive with its only file, and returns the new start. An archive
// of NumPy arrays stays as it is.
func (in *input) unzip(start []byte) ([]byte, error) {
	start = slices.Clone(start) // Reading on would overwrite it.
	whole, size, err := in.randomAccess()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(whole, size)
	if err != nil {
		return nil, damaged("zip", err)
	}
	files := slices.DeleteFunc(slices.Clone(archive.File), func(file *zip.File) bool {
		return file.FileInfo().IsDir() || strings.HasPrefix(file.Name, "__MACOSX/") || path.Base(file.Name) == ".DS_Store"
	})
	if slices.ContainsFunc(files, func(file *zip.File) bool { return strings.HasSuffix(file.Name, ".npy") }) {
		return in.peek(io.NewSectionReader(whole, 0, size))
	}
	if len(files) != 1 {
		return nil, severalFiles(start, files)
	}
	const encrypted = 1 // a flag of an entry
	if files[0].Flags&encrypted != 0 {
		return nil, errors.New("the zip archive is encrypted: unpack it")
	}
	only, err := files[0].Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, fmt.Errorf("the zip archive uses compression method %d, which is not supported: unpack it", files[0].Method)
	} else if err != nil {
		return nil, damaged("zip", err)
	}
	in.size = 0
	if start, err = in.peek(checked{only, "zip"}); err != nil {
		return nil, err
	}
	return in.decompress(start)
}

func severalFiles(start []byte, files []*zip.File) error {
	if kind := mimetype.Detect(start); !kind.Is("application/zip") {
		return foreign(kind)
	}
	var names []string
	for _, file := range files[:min(len(files), 4)] {
		names = append(names, lines.Quote(file.Name))
	}
	return fmt.Errorf("the zip archive holds %d files, such as %s: unpack it, and give one of them", len(files), strings.Join(names, ", "))
}
