package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gputrain/internal/atomicfile"
	"gputrain/model"
	"gputrain/model/ranges"
)

func exportCommand() *cobra.Command {
	var c console
	command := &cobra.Command{
		Use:   "export MODEL LIBSVM_MODEL [RANGE_FILE]",
		Short: "Write a model in LIBSVM's format, and its scaling as a range file",
		Long: "Write a model in LIBSVM's format. If it scales its features, that goes to RANGE_FILE\n" +
			"(LIBSVM_MODEL.range by default), for svm-scale -r.",
		Args: operands("MODEL", "LIBSVM_MODEL", "[RANGE_FILE]"),
		RunE: func(_ *cobra.Command, paths []string) error {
			return c.export(paths[0], paths[1], append(paths, paths[1]+".range")[2])
		},
	}
	c.addFlags(command)
	return command
}

func (c *console) export(modelPath, libsvmPath, rangePath string) error {
	m, err := model.Load(modelPath)
	if err != nil {
		return err
	}
	scaling, err := m.Ranges()
	if err != nil {
		return fmt.Errorf("cannot export %s: %w", modelPath, err)
	}
	if err := checkModelPath(libsvmPath, modelPath); err != nil {
		return err
	}
	r := &report{}
	r.set("model", libsvmPath)
	r.linef("saved %s", libsvmPath)
	if scaling == nil {
		r.linef("the model does not scale its features, so it needs no range file")
	} else {
		if err := checkApart(libsvmPath, rangePath); err != nil {
			return err
		}
		if err := saveRanges(rangePath, scaling); err != nil {
			return err
		}
		r.set("range_file", rangePath)
		r.linef("saved %s: scale rows with svm-scale -r before predicting", rangePath)
	}
	if err := atomicfile.Write(libsvmPath, m.WriteLIBSVM); err != nil {
		return err
	}
	return c.print(r)
}

// saveRanges writes a range file, unless the path holds something else.
func saveRanges(path string, r *ranges.Ranges) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !isStandardOutput(path) {
		if _, err := ranges.Load(path); errors.Is(err, ranges.ErrNotRanges) {
			return fmt.Errorf("refusing to overwrite %w", err)
		}
	}
	return writeOutput(path, r.Write)
}
