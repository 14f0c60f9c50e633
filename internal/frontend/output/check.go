package output

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gputrain/dataset/formats"
	"gputrain/internal/atomicfile"
	"gputrain/internal/frontend/console"
	"gputrain/model"
	"gputrain/model/ranges"
)

// formatExtensions holds the endings of names that promise a format. Others, such as .txt, promise none.
var formatExtensions = strings.Fields(`
	.csv .tsv .json .jsonl .ndjson .xml .html .yaml .yml .arff
	.npy .npz .parquet .pq .feather .arrow .avro .orc .xls .xlsx .ods .h5 .hdf5 .mat .rds .sqlite
	.onnx .pmml .pkl .pickle .joblib .pt .pth .safetensors
	.gz .bz2 .xz .zst .lz4 .zip .7z .tar .tgz
	.png .svg .jpg .jpeg .gif .bmp .webp .tif .tiff .pdf .eps`)

// Extension returns the ending of a name in lower case, such as ".csv".
func Extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// CheckName refuses a name that promises a format other than those written, such as ".csv".
func CheckName(path, content string, written ...string) error {
	extension := Extension(path)
	if !slices.Contains(formatExtensions, extension) || slices.Contains(written, extension) {
		return nil
	}
	advice := "choose another ending"
	if len(written) > 0 {
		advice = "end the name in " + strings.Join(written, " or ")
	}
	return console.Usagef("%s: %s cannot be written as %s: %s", path, content, extension, advice)
}

// CheckModel refuses, before any work is done, a path where the model could not be saved.
func CheckModel(path string, inputs ...string) error {
	if err := RefuseInputs(path, inputs...); err != nil || IsStandard(path) {
		return err
	}
	if _, err := os.Lstat(PartialPath(path)); err == nil {
		if err := model.CheckPath(PartialPath(path)); err != nil {
			return err
		}
	}
	return model.CheckPath(path)
}

// Check does the same for any other file, which may not replace a model. An empty path is no file.
func Check(path string, inputs ...string) error {
	if err := RefuseInputs(path, inputs...); err != nil || path == "" || IsStandard(path) {
		return err
	}
	if wouldReplace(path) && model.CheckPath(path) == nil {
		return fmt.Errorf("refusing to overwrite %s, which is a model", path)
	}
	return atomicfile.Check(path)
}

// CheckRanges does the same for a range file, which may replace only its like.
func CheckRanges(path string, inputs ...string) error {
	if wouldReplace(path) {
		if _, err := ranges.Load(path); errors.Is(err, ranges.ErrNotRanges) {
			return fmt.Errorf("refusing to overwrite %w", err)
		}
	}
	return Check(path, inputs...)
}

// wouldReplace reports whether writing to a path would replace some content.
func wouldReplace(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0 && !IsStream(path)
}

// Claim refuses two outputs that are one file under any name. If one is standard output, the console's
// report moves to standard error. An empty path is no file.
func Claim(c *console.Console, paths ...string) error {
	taken := map[string]bool{}
	for _, path := range paths {
		if path == "" || path == os.DevNull {
			continue
		}
		if IsStandard(path) && c.JSON {
			return console.Usagef("--json takes standard output for itself: give a file in place of %s", path)
		}
		if taken[location(path)] {
			return console.Usagef("%s is named for two outputs", path)
		}
		taken[location(path)] = true
		c.OutputTaken = c.OutputTaken || IsStandard(path)
	}
	return nil
}

// ClaimWithModel is Claim for a training, which may write either its model or a partial one.
func ClaimWithModel(c *console.Console, modelPath string, others ...string) error {
	modelPaths := slices.Compact([]string{modelPath, PartialPath(modelPath)})
	return Claim(c, append(modelPaths, others...)...)
}

// location returns one name for all the paths that lead to a file, which need not exist yet.
func location(path string) string {
	if IsStandard(path) {
		return "-"
	}
	absolute, _ := filepath.Abs(path) // Where a step fails, Check has the reason.
	target, _ := atomicfile.Target(absolute)
	return cmp.Or(target, path)
}

// RefuseInputs returns an error if output is one of the inputs, under any name.
func RefuseInputs(output string, inputs ...string) error {
	target, err := os.Stat(output)
	if output == "-" {
		target, err = os.Stdout.Stat()
	}
	if err != nil || !target.Mode().IsRegular() {
		return nil //nolint:nilerr // What does not exist cannot be lost.
	}
	for _, input := range inputs {
		source, err := os.Stat(input)
		if input == formats.StandardInput {
			source, err = os.Stdin.Stat()
		}
		if err == nil && os.SameFile(source, target) {
			return fmt.Errorf("refusing to overwrite %s, which is an input", output)
		}
	}
	return nil
}
