package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gputrain/dataset"
)

// NewFolderStream reads the Parquet files in a folder as one table, as Spark, Dask and PyArrow write
// them. Names that start with _ or . are skipped, and a folder such as year=2024 adds a column.
func NewFolderStream(ctx context.Context, folder string, options dataset.Options) (dataset.Stream, error) {
	paths, err := listParts(folder)
	if err != nil {
		return nil, &dataset.PlaceError{File: folder, Err: err}
	}
	var parts []*part
	for _, inner := range paths {
		path := filepath.Join(folder, inner)
		info, err := os.Stat(path)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		p, err := openPart(closedFile(path), info.Size(), path)
		if err != nil {
			return nil, err
		}
		p.readKeys(inner)
		parts = append(parts, p)
	}
	return newStream(ctx, parts, folder, options)
}

var digits = regexp.MustCompile(`\d+`)

// listParts returns the paths of the parts within the folder, with part.2 before part.10.
func listParts(folder string) (paths []string, _ error) {
	padded := map[string]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		hidden := strings.ContainsAny(entry.Name()[:1], "_.") && !strings.Contains(entry.Name(), "=")
		switch {
		case entry.Name() == "_delta_log" || entry.Name() == ".hoodie":
			return errors.New("this is a Delta Lake or Hudi table, whose files hold old versions of its rows too: export it as Parquet")
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
			return nil
		}
		if !startsAsParquet(filepath.Join(folder, path)) {
			return fmt.Errorf("a folder is read as the parts of one Parquet table, but %s is no Parquet file", path)
		}
		paths = append(paths, path)
		padded[path] = digits.ReplaceAllStringFunc(path, func(number string) string { return fmt.Sprintf("%020s", number) })
		return nil
	})
	if err == nil && len(paths) == 0 {
		err = errors.New("the folder holds no Parquet files")
	}
	slices.SortStableFunc(paths, func(a, b string) int { return strings.Compare(padded[a], padded[b]) })
	return paths, err
}

func startsAsParquet(path string) bool {
	var magic [3]byte
	_, err := closedFile(path).ReadAt(magic[:], 0)
	return err == nil && string(magic[:]) == "PAR"
}

// readKeys takes the columns that the folders on a part's path stand for, unless the part has them too.
func (p *part) readKeys(path string) {
	folders := strings.Split(path, "/")
	for _, folder := range folders[:len(folders)-1] {
		key, value, found := strings.Cut(folder, "=")
		if !found || p.byName[unescape(key)] != nil {
			continue
		}
		if value == "__HIVE_DEFAULT_PARTITION__" {
			value = ""
		}
		p.keys, p.values = append(p.keys, unescape(key)), append(p.values, unescape(value))
	}
}

// unescape decodes %20 and the like. Not every writer encodes them.
func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

// closedFile is a path that is open only while it is read, since a folder may have more parts than a
// process may have open files.
type closedFile string

func (path closedFile) ReadAt(buffer []byte, offset int64) (int, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(buffer, offset)
}
