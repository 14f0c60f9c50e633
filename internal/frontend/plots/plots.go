// Package plots draws the course of a training, the scores of a search and the importance of columns.
package plots

import (
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/output"
	"gputrain/option"
)

// Check refuses, before any work is done, a path where a plot could not be saved.
func Check(path string, inputs ...string) error {
	if path == "" {
		return nil
	}
	if extension := output.Extension(path); extension != ".png" && extension != ".svg" {
		return option.Invalid(option.Plot, "%s takes a file that ends in .png or .svg, not %s", option.Plot, path)
	}
	return output.Check(path, inputs...)
}

// file returns the output that holds a plot, in the format that the path names. It is drawn only if it
// is written.
func file(path string, drawPlot func() (*plot.Plot, error)) output.File {
	return output.File{Path: path, Write: func(w io.Writer) error {
		p, err := drawPlot()
		if err != nil {
			return err
		}
		p.Title.Padding = vg.Points(8)
		picture, err := p.WriterTo(20*vg.Centimeter, 14*vg.Centimeter, output.Extension(path)[1:])
		if err == nil {
			_, err = picture.WriteTo(w)
		}
		return err
	}}
}

// label returns a user's name for a column as a plot can show it: short, and without the control
// characters that SVG cannot hold.
func label(name string) string {
	const longest = 40
	if letters := []rune(name); len(letters) > longest {
		name = string(letters[:longest]) + "…"
	}
	return console.Printable(name)
}
