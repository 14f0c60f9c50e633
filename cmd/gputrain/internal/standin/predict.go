package standin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"gputrain/dataset"
	"gputrain/dataset/formats"
	"gputrain/internal/frontend/job"
	"gputrain/internal/frontend/output"
	"gputrain/internal/svmflags"
	"gputrain/model"
)

const svmPredictUsage = `Usage: svm-predict [options] test_file model_file output_file
options:
-b 0|1       whether to write probability estimates (default 0)
-q           quiet
--device D   auto (default), cpu, gpu or gpu:N
--threads N  CPU threads (default: all)
`

func svmPredict(ctx context.Context, flags *svmflags.Scanner) error {
	var p job.Prediction
	p.Reading.Format = formats.LIBSVM
	var silent, probability bool
	for flags.Next() {
		switch flags.Letter() {
		case 'b':
			probability = flags.Switch()
		case 'q':
			silent = true
		default:
			takeDeviceFlag(flags, &p.Job)
		}
	}
	var printing error
	info := func(format string, arguments ...any) {
		if !silent && printing == nil {
			_, printing = fmt.Printf(format, arguments...)
		}
	}
	paths, err := files(flags, "test_file", "model_file", "output_file")
	if err != nil {
		return err
	}
	if paths[2] == "" {
		return errors.New("cannot write a file with an empty name")
	}
	if err := output.Check(paths[2], paths[0], paths[1]); err != nil {
		return err
	}
	if p.Model, err = p.LoadModel(paths[1]); err != nil {
		return err
	}
	m := p.Model
	if err := model.CheckLIBSVMLabels(m.Classes); err != nil {
		return fmt.Errorf("%w: use gputrain predict", err)
	}
	switch {
	case probability && m.Calibration == nil:
		return errors.New("the model does not support probability estimates: train it with -b 1")
	case probability && m.Task == dataset.Regress:
		info("%s%.6g\n", laplaceLines, m.Calibration.Scale)
	case !probability && m.Calibration != nil:
		info("Model supports probability estimates, but disabled in prediction.\n")
	}
	p.Wanted.Vote, p.Wanted.Probabilities = !probability, probability && m.HasProbabilities()
	write := func(w io.Writer) error {
		text := libsvmHeading(m, p.Wanted.Probabilities)
		return p.Run(ctx, job.Path(paths[0]), func(batch *model.Predictions, _ []dataset.IDColumn) error {
			text = appendLIBSVMRows(text, m, batch)
			_, err := w.Write(text)
			text = text[:0]
			return err
		})
	}
	return output.Save(func() error {
		switch e := p.Evaluation; {
		case e.Rows == 0:
		case m.Task == dataset.Regress:
			info("Mean squared error = %.6g (regression)\n", e.MeanSquaredError())
			info("Squared correlation coefficient = %.6g (regression)\n", e.SquaredCorrelation())
		default:
			info("Accuracy = %.6g%% (%d/%d) (classification)\n", 100*e.Accuracy(), e.Correct(), e.Rows)
		}
		return printing
	}, output.File{Path: paths[2], Write: write})
}

func libsvmHeading(m *model.Model, probabilities bool) []byte {
	if !probabilities {
		return nil
	}
	if m.Task == dataset.OneClass {
		return []byte("label normal outlier\n")
	}
	text := []byte("labels")
	for _, label := range m.Classes.Values {
		text = fmt.Appendf(text, " %d", int(label))
	}
	return append(text, '\n')
}

func appendLIBSVMRows(text []byte, m *model.Model, batch *model.Predictions) []byte {
	for _, value := range batch.Values {
		text = append(strconv.AppendFloat(text, value, 'g', 17, 64), '\n')
	}
	for row, class := range batch.Classes {
		text = strconv.AppendInt(text, int64(m.Classes.Values[class]), 10)
		classes := len(batch.Probabilities) / batch.Rows()
		for k := range classes {
			if m.Task == dataset.OneClass { // The normal rows come first.
				k = 1 - k
			}
			text = strconv.AppendFloat(append(text, ' '), batch.Probabilities[row*classes+k], 'g', 6, 64)
		}
		text = append(text, '\n')
	}
	return text
}
