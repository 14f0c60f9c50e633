package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"gputrain/cmd/gputrain/internal/console"
	"gputrain/cmd/gputrain/internal/output"
	"gputrain/cmd/gputrain/internal/report"
	"gputrain/internal/atomicfile"
	"gputrain/model"
)

func exportCommand() *cobra.Command {
	var c console.Console
	command := &cobra.Command{
		Use:   "export MODEL LIBSVM_MODEL [RANGE_FILE]",
		Short: "Write a model in LIBSVM's format, and its scaling as a range file",
		Long: "Write a model in LIBSVM's format. If it scales its features, that goes to RANGE_FILE\n" +
			"(LIBSVM_MODEL.range by default), for svm-scale -r.",
		Args: console.Operands("MODEL", "LIBSVM_MODEL", "[RANGE_FILE]"),
		RunE: func(_ *cobra.Command, paths []string) error {
			return export(&c, paths[0], paths[1], append(paths, paths[1]+".range")[2])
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
	if err := output.CheckModel(libsvmPath, modelPath); err != nil {
		return err
	}
	r := &report.Report{}
	r.Set("model", libsvmPath)
	r.Linef("saved %s", libsvmPath)
	if scaling == nil {
		r.Linef("the model does not scale its features, so it needs no range file")
	} else {
		if err := output.CheckApart(libsvmPath, rangePath); err != nil {
			return err
		}
		if err := output.SaveRanges(rangePath, scaling); err != nil {
			return err
		}
		r.Set("range_file", rangePath)
		r.Linef("saved %s: scale rows with svm-scale -r before predicting", rangePath)
	}
	if err := atomicfile.Write(libsvmPath, m.WriteLIBSVM); err != nil {
		return err
	}
	return c.Print(r)
}
