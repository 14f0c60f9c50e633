package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gputrain/dataset"
	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/report"
	"gputrain/model"
)

func exportCommand() *cobra.Command {
	var c console.Console
	command := &cobra.Command{
		Use:   "export MODEL (NAME.onnx | LIBSVM_MODEL [RANGE_FILE])",
		Short: "Write a model as ONNX, or in LIBSVM's format",
		Long: "A name that ends in .onnx gets the whole model as an ONNX graph, from a row's cells to its label.\n\n" +
			"Any other name gets LIBSVM's format. If the model scales its features, that goes to RANGE_FILE\n" +
			"(LIBSVM_MODEL.range by default), for svm-scale -r.",
		Args: console.Operands("MODEL", "NAME.onnx or LIBSVM_MODEL", "[RANGE_FILE]"),
		RunE: func(command *cobra.Command, paths []string) error {
			if output.Extension(paths[1]) != ".onnx" {
				return export(&c, paths[0], paths[1], append(paths, "")[2])
			}
			if len(paths) > 2 {
				return console.Usagef("an ONNX file holds the model's scaling, so it takes no RANGE_FILE")
			}
			return exportONNX(command.Context(), &c, paths[0], paths[1])
		},
	}
	c.AddFlags(command)
	return command
}

func export(c *console.Console, modelPath, libsvmPath, rangePath string) error {
	m, err := model.Load(modelPath)
	if err != nil {
		return err
	}
	scaling, err := m.Ranges()
	if err != nil {
		return fmt.Errorf("cannot export %s: %w", modelPath, err)
	}
	if rangePath == "" && scaling != nil && output.IsStream(libsvmPath) {
		return console.Usagef("the model scales its features, and no range file can go beside %s: name a RANGE_FILE", libsvmPath)
	}
	rangePath = cmp.Or(rangePath, libsvmPath+".range")
	r := exportReport(m, scaling != nil, libsvmPath, rangePath)
	if scaling == nil {
		rangePath = ""
	}
	err = cmp.Or(
		output.Claim(c, libsvmPath, rangePath),
		output.CheckModel(libsvmPath, modelPath),
		output.CheckRanges(rangePath, modelPath),
		output.CheckName(libsvmPath, "a LIBSVM model"),
		output.CheckName(rangePath, "a range file"),
	)
	if err != nil {
		return err
	}
	return output.Save(func() error { return c.Print(r) },
		output.File{Path: rangePath, Write: scaling.Write}, output.File{Path: libsvmPath, Write: m.WriteLIBSVM})
}

func exportReport(m *model.Model, scales bool, libsvmPath, rangePath string) *report.Report {
	r := &report.Report{}
	r.Set("model", libsvmPath)
	r.Linef("saved %s", libsvmPath)
	if scales {
		r.Set("range_file", rangePath)
		r.Linef("saved %s: scale rows with svm-scale -r before predicting", rangePath)
	} else {
		r.Linef("the model does not scale its features, so it needs no range file")
		if _, err := os.Stat(rangePath); err == nil {
			r.Linef("%s is left as it was, and is not this model's scaling", rangePath)
		}
	}
	if c := m.Calibration; c != nil && c.KeepsVote {
		r.Linef("svm-predict gives the same labels without -b 1; with it, labels and probabilities can differ near a boundary")
	} else if m.Task == dataset.Classify && c != nil {
		r.Linef("the model predicts its most probable class: give svm-predict -b 1 for the same labels")
	}
	return r
}
