package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/output"
	"gputrain/internal/frontend/report"
	"gputrain/model"
	"gputrain/model/onnx"
)

func exportONNX(ctx context.Context, c *console.Console, modelPath, onnxPath string) error {
	if err := cmp.Or(output.Claim(c, onnxPath), output.Check(onnxPath, modelPath)); err != nil {
		return err
	}
	m, err := model.Load(modelPath)
	if err != nil {
		return err
	}
	file, err := onnx.Export(ctx, m)
	if err != nil {
		return fmt.Errorf("cannot export %s: %w", modelPath, err)
	}
	if m.Training.Partial != "" {
		c.Notice(fmt.Sprintf("%s is a partial model: %s", modelPath, m.Training.Partial))
	}
	r := &report.Report{}
	r.Set("model", onnxPath)
	r.Set("inputs", file.Inputs)
	r.Set("outputs", file.Outputs)
	r.Set("precision", file.Precision)
	for _, input := range file.Inputs {
		r.Linef("input %s", describeTensor(input))
	}
	for _, result := range file.Outputs {
		r.Linef("output %s", describeTensor(result))
	}
	r.Linef("saved %s", onnxPath)
	return output.Save(func() error { return c.Print(r) }, output.File{Path: onnxPath, Write: file.Write})
}

// describeTensor returns a line such as "age: float64 [N, 1], a number".
func describeTensor(t onnx.Tensor) string {
	shape := "N"
	for _, size := range t.Shape[1:] {
		shape += fmt.Sprintf(", %d", size)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s: %s [%s], %s", t.Name, t.Type, shape, t.Holds), ", ")
}
