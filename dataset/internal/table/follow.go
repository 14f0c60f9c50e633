package table

import (
	"fmt"
	"slices"

	"gputrain/dataset"
	"gputrain/dataset/internal/lines"
)

// follow gives each column the role that it had in a model's training table.
func (l *Layout) follow(like *dataset.Schema) error {
	var err error
	if like.Named && l.head.Named {
		err = l.followNames(like)
	} else {
		err = l.followPositions(like)
	}
	for _, j := range l.having("") {
		l.columns[j].Role = dataset.Ignored
	}
	if trained := like.Having(dataset.Weight); trained != nil && l.inheritsWeights() && l.having(dataset.Weight) == nil {
		l.head.Notices = append(l.head.Notices, fmt.Sprintf("the model's rows had their weights in %s, and these rows have none", lines.Quote(trained.Name)))
	}
	return err
}

// inheritsWeights reports whether the rows are for further training, and no option names their weights.
func (l *Layout) inheritsWeights() bool { return !l.options.Predicting && l.options.Weight == "" }

func (l *Layout) adopt(j int, trained *dataset.Column) error {
	column := &l.columns[j]
	switch {
	case trained.IsFeature() && column.Role != "" && column.Role != trained.Role:
		return fmt.Errorf("the model needs the column %s as a %s feature", lines.Quote(column.Name), trained.Role)
	case trained.IsFeature(), trained.Role == dataset.Label && column.Role == "" && l.options.Label == "" && l.options.LabelFile == "":
		column.Role = trained.Role
	case trained.Role == dataset.Weight && column.Role == "" && l.inheritsWeights():
		column.Role = dataset.Weight
	}
	if column.Role == trained.Role {
		l.trained[j] = trained
	}
	return nil
}

func (l *Layout) followNames(like *dataset.Schema) error {
	positions, err := like.FindFeatures(l.names())
	if err != nil {
		return err
	}
	for k, feature := range like.Features() {
		if err := l.adopt(positions[k], feature); err != nil {
			return err
		}
	}
	for _, j := range l.having(dataset.Categorical, dataset.Text) {
		if !slices.Contains(positions, j) {
			l.columns[j].Role = dataset.Ignored
		}
	}
	for _, role := range []dataset.Role{dataset.Label, dataset.Weight} {
		trained := like.Having(role)
		if trained == nil {
			continue
		}
		if j := dataset.Find(l.names(), trained.Name)[0]; j >= 0 {
			if err := l.adopt(j, trained); err != nil {
				return err
			}
		}
	}
	return nil
}

// followPositions takes the training table's columns: all, all but the label, or the features alone.
func (l *Layout) followPositions(like *dataset.Schema) error {
	without := func(drop func(dataset.Column) bool) []dataset.Column {
		return slices.DeleteFunc(slices.Clone(like.Columns), drop)
	}
	features := without(func(c dataset.Column) bool { return !c.IsFeature() })
	all := l.having("", dataset.Label, dataset.Weight, dataset.Ignored, dataset.Categorical, dataset.Text)
	open := l.having("", dataset.Categorical, dataset.Text)
	isIndex := func(j int) bool { return l.declared(j).Index } // It has no place among the columns.
	all, open = slices.DeleteFunc(all, isIndex), slices.DeleteFunc(open, isIndex)
	for _, form := range []struct {
		positions []int
		trained   []dataset.Column
	}{
		{open, features},
		{all, like.Columns},
		{all, without(func(c dataset.Column) bool { return c.Role == dataset.Label })},
		{slices.DeleteFunc(slices.Clone(open), l.isID), features},
	} {
		if len(form.positions) != len(form.trained) {
			continue
		}
		if like.Named || l.head.Named {
			l.head.Notices = append(l.head.Notices, "columns are matched by position, "+
				"since only one of this table and the training table names them")
		}
		for k, j := range form.positions {
			if err := l.adopt(j, &form.trained[k]); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("the table has %d columns, but the model was trained on %d, of which %d are features; "+
		"without names on both sides they must be in the same places", len(l.columns), len(like.Columns), len(features))
}
