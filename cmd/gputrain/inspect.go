package main

import (
	"github.com/spf13/cobra"

	"gputrain/internal/frontend/console"
	"gputrain/internal/frontend/report"
	"gputrain/model"
)

func inspectCommand() *cobra.Command {
	var c console.Console
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Describe a model",
		Args:  console.Operands("MODEL"),
		RunE: func(command *cobra.Command, paths []string) error {
			m, err := model.Load(paths[0])
			if err != nil {
				return err
			}
			r := report.Model(m)
			if m.HasLinearScores() {
				scores, err := m.LinearScores(command.Context())
				if err != nil {
					return err
				}
				r.AddLinearScores(scores)
			}
			return c.Print(r)
		},
	}
	c.AddFlags(command)
	return command
}
