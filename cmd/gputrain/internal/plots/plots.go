// Package plots draws the course of a training and the scores of a search.
package plots

import (
	"io"
	"path/filepath"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"gputrain/cmd/gputrain/internal/console"
	"gputrain/cmd/gputrain/internal/output"
	"gputrain/internal/atomicfile"
)

func plotFormat(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

// Check refuses, before any work is done, a path where a plot could not be saved.
func Check(path string, inputs ...string) error {
	if path == "" {
		return nil
	}
	if format := plotFormat(path); format != "png" && format != "svg" {
		return console.Usagef("--plot takes a file that ends in .png or .svg, not %s", path)
	}
	return output.Check(path, inputs...)
}

// Save writes a plot in the format that the path names.
func Save(path string, p *plot.Plot) error {
	picture, err := p.WriterTo(20*vg.Centimeter, 14*vg.Centimeter, plotFormat(path))
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := picture.WriteTo(w)
		return err
	})
}
