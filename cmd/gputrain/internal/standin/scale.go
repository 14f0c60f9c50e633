package standin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/internal/svmflags"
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

func svmScale(ctx context.Context, flags *svmflags.Scanner) error {
	var j job.Job
	var savePath, restorePath string
	r := &ranges.Ranges{Limits: ranges.Interval{Low: -1, High: 1}}
	for flags.Next() {
		switch flags.Letter() {
		case 'l':
			r.Limits.Low = flags.Number()
		case 'u':
			r.Limits.High = flags.Number()
		case 'y':
			r.TargetLimits = &ranges.Interval{Low: flags.Number(), High: flags.Number()}
		case 's':
			savePath = flags.Text()
		case 'r':
			restorePath = flags.Text()
		default:
			flags.Unknown()
		}
	}
	paths, err := files(flags, "data_filename")
	switch {
	case err != nil:
		return err
	case r.Limits.High <= r.Limits.Low, r.TargetLimits != nil && r.TargetLimits.High <= r.TargetLimits.Low:
		return errors.New("inconsistent lower/upper specification")
	case savePath != "" && restorePath != "":
		return errors.New("cannot use -r and -s simultaneously")
	}
	j.Reading.Format = formats.LIBSVM
	data, err := j.ReadAll(ctx, job.Path(paths[0]))
	if err != nil {
		return err
	}
	targets, err := data.Labels.Targets()
	if err != nil {
		return err
	}
	r.Features = ranges.Measure(data.X)
	r.Target = ranges.Interval{Low: slices.Min(targets), High: slices.Max(targets)}
	if restorePath != "" {
		r, err = restoreRanges(&j.Console, restorePath, r)
	} else {
		err = output.CheckRanges(savePath, paths[0])
	}
	if err != nil {
		return err
	}
	scaled := output.File{Path: "-", Write: func(w io.Writer) error { return writeScaled(ctx, &j.Console, w, data, r) }}
	return output.Save(nil, output.File{Path: savePath, Write: r.Write}, scaled)
}

// restoreRanges reads a range file, and warns of the measured features that it would drop.
func restoreRanges(c *console.Console, path string, measured *ranges.Ranges) (*ranges.Ranges, error) {
	r, err := ranges.Load(path)
	if err != nil {
		return nil, err
	}
	if r.TargetLimits == nil {
		r.TargetLimits, r.Target = measured.TargetLimits, measured.Target
	}
	for _, f := range measured.Features {
		if _, found := r.Find(f.Index); !found {
			c.Notice(fmt.Sprintf("WARNING: feature index %d is not in the range file %s, and is scaled to 0", f.Index, path))
		}
	}
	return r, nil
}

func writeScaled(ctx context.Context, c *console.Console, w io.Writer, data *dataset.Dataset, r *ranges.Ranges) error {
	var line []byte
	var scratch []float64
	scale, before, after, overflow := r.Scaler(), 0, 0, false
	add := func(number float64, digits int) {
		line = append(strconv.AppendFloat(line, number, 'g', digits, 64), ' ')
		overflow = overflow || math.IsNaN(number) || math.IsInf(number, 0)
	}
	for row, target := range data.Labels.Values {
		if r.TargetLimits != nil {
			target = r.Target.Onto(*r.TargetLimits, target)
		}
		line = line[:0]
		add(target, 17)
		columns, values := data.X.Row(row, &scratch)
		scale(columns, values, func(index int32, value float64) {
			line = append(strconv.AppendInt(line, int64(index), 10), ':')
			after++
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
		c.Notice(fmt.Sprintf("WARNING: %d non-zeros became %d; -l 0 keeps non-negative features sparse", before, after))
	}
	return nil
}
