package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"
)

// foreignNames has the users' names for the types that they often mistake for a supported one, by the
// extension that the library gives them.
var foreignNames = map[string]string{
	".arrow":   "an Arrow or Feather file",
	".geojson": "GeoJSON",
	".html":    "a web page (HTML)",
	".json":    "JSON",
	".ndjson":  "JSON Lines",
	".ods":     "an OpenDocument spreadsheet (.ods)",
	".pdf":     "a PDF document",
	".sqlite":  "an SQLite database",
	".tar":     "a tar archive",
	".xls":     "an Excel workbook (.xls)",
	".xlsx":    "an Excel workbook (.xlsx)",
	".xml":     "XML",
}

// refuseForeign returns an error that names the type of a file which is in no supported format.
func refuseForeign(start []byte) error {
	switch { // The library takes these for plain text.
	case bytes.HasPrefix(start, []byte("version https://git-lfs.github.com/spec/")):
		return errors.New("this is a Git LFS pointer, not the data: fetch that with git lfs pull")
	case bytes.HasPrefix(start, []byte("%%MatrixMarket")), bytes.HasPrefix(start, []byte("MATLAB 5.0 MAT-file")):
		return errors.New("this is a Matrix Market or MATLAB file, which is not supported: save the matrix as .npy or .npz")
	}
	kind := mimetype.Detect(start)
	// Text may start with the mark of a rarer type by chance, as BMI does with that of a bitmap.
	isBinary := bytes.IndexByte(start, 0) >= 0 && kind.Extension() != "" && !strings.HasPrefix(kind.String(), "text/")
	if foreignNames[kind.Extension()] != "" || isBinary {
		return foreign(kind)
	}
	return nil
}

func foreign(kind *mimetype.MIME) error {
	name := cmp.Or(foreignNames[kind.Extension()], fmt.Sprintf("a %s file (%s)", kind.Extension(), kind))
	advice := "save the table as CSV or Parquet"
	if slices.Contains([]string{".tar", ".7z", ".rar", ".gz"}, kind.Extension()) {
		advice = "unpack it"
	}
	return fmt.Errorf("this is %s, which is not supported: %s", name, advice)
}
