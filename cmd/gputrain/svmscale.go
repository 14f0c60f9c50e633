package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/model/ranges"
)

const svmScaleUsage = `Usage: svm-scale [options] data_filename
options:
-l lower            the lower limit of each feature (default -1)
-u upper            the upper limit of each feature (default +1)
-y y_lower y_upper  the limits of the target (default: it is left alone)
-s save_filename    save the ranges to a file
-r restore_filename take the ranges and the limits from a file
`

func svmScale(ctx context.Context, a *libsvmArguments) error {
	var j job
	var savePath, restorePath string
	r := &ranges.Ranges{Limits: ranges.Interval{Low: -1, High: 1}}
	for letter := a.next(); letter != 0; letter = a.next() {
		switch letter {
		case 'l':
			r.Limits.Low = a.number()
		case 'u':
			r.Limits.High = a.number()
		case 'y':
			r.TargetLimits = &ranges.Interval{Low: a.number(), High: a.number()}
		case 's':
			savePath = a.text()
		case 'r':
			restorePath = a.text()
		default:
			a.unknown()
		}
	}
	paths, err := a.files("data_filename")
	switch {
	case err != nil:
		return err
	case r.Limits.High <= r.Limits.Low, r.TargetLimits != nil && r.TargetLimits.High <= r.TargetLimits.Low:
		return errors.New("inconsistent lower/upper specification")
	case savePath != "" && restorePath != "":
		return errors.New("cannot use -r and -s simultaneously")
	}
	data, err := j.readAll(ctx, paths[0])
	if err != nil {
		return err
	}
	if data.Format != dataset.FormatLIBSVM {
		return fmt.Errorf("svm-scale reads LIBSVM text, not %s: gputrain train reads and scales that", data.Format)
	}
	targets, err := data.Labels.Targets()
	if err != nil {
		return err
	}
	r.Features, r.Target = ranges.Measure(data.X), ranges.Interval{Low: slices.Min(targets), High: slices.Max(targets)}
	if restorePath != "" {
		r, err = j.restoreRanges(restorePath, r)
	} else if savePath != "" {
		err = saveRanges(savePath, r)
	}
	if err != nil {
		return err
	}
	return writeOutput("-", func(w io.Writer) error { return j.writeScaled(ctx, w, data, r) })
}

// restoreRanges reads a range file, and warns of the measured features that it would drop.
func (c *console) restoreRanges(path string, measured *ranges.Ranges) (*ranges.Ranges, error) {
	r, err := ranges.Load(path)
	if err != nil {
		return nil, err
	}
	if r.TargetLimits == nil {
		r.TargetLimits, r.Target = measured.TargetLimits, measured.Target
	}
	for _, f := range measured.Features {
		if _, found := r.Find(f.Index); !found {
			c.notice(fmt.Sprintf("WARNING: feature index %d is not in the range file %s, and is scaled to 0", f.Index, path))
		}
	}
	return r, nil
}

func (c *console) writeScaled(ctx context.Context, w io.Writer, data *dataset.Dataset, r *ranges.Ranges) error {
	var line []byte
	var scratch []float64
	scale, before, after, overflow := r.Scaler(), 0, 0, false
	add := func(number float64, digits int) {
		line, overflow = append(strconv.AppendFloat(line, number, 'g', digits, 64), ' '), overflow || math.IsNaN(number-number)
	}
	for row, target := range data.Labels.Values {
		if r.TargetLimits != nil {
			target = r.Target.Onto(*r.TargetLimits, target)
		}
		line = line[:0]
		add(target, 17)
		columns, values := data.X.Row(row, &scratch)
		scale(columns, values, func(index int32, value float64) {
			line, after = append(strconv.AppendInt(line, int64(index), 10), ':'), after+1
			add(value, 6)
		})
		for _, value := range values {
			if value != 0 {
				before++
			}
		}
		if overflow {
			return fmt.Errorf("row %d does not scale to finite numbers", row+1)
		}
		line = append(line, '\n')
		if _, err := w.Write(line); err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
	}
	if after > 2*before {
		c.notice(fmt.Sprintf("WARNING: %d non-zeros became %d; -l 0 keeps non-negative features sparse", before, after))
	}
	return nil
}
