package trainer

import (
	"context"
	"fmt"

	"gputrain/option"
	"gputrain/trainer/internal/validate"
)

// prepareSplit refuses more than one way to split the rows, and prepares those of Options.Validation.
func (r *run) prepareSplit(ctx context.Context) (err error) {
	var ways []option.Field
	if r.data.Source.Groups != nil {
		ways = append(ways, option.Group)
	}
	if r.data.Source.Times != nil {
		ways = append(ways, option.Time)
	}
	if r.Validation != nil {
		ways = append(ways, option.Validation)
	}
	switch {
	case len(ways) > 1:
		return option.Invalid(ways[1], "give %s or %s, not both", ways[0], ways[1])
	case r.Validation == nil:
		return nil
	case r.Validation.Labels == nil:
		return option.Errorf("%s needs a label for every row", option.Validation)
	}
	if r.given, err = r.data.Beside(ctx, r.Job, r.Validation); err != nil {
		return fmt.Errorf("in the validation rows: %w", err)
	}
	return nil
}

// split splits rows as the options and the data ask. By default it deals them at random. Copies of a row
// that cannot be chance then share a fold, except under LIBSVM's rules.
func (r *run) split(ctx context.Context, rows []int32) (split validate.Split, err error) {
	source := r.data.Source
	switch {
	case r.given != nil:
		return validate.SplitAsGiven(rows, r.given), nil
	case source.Times != nil:
		return validate.SplitByTime(source.Times, rows, r.FoldCount())
	case source.Groups != nil:
		return validate.SplitByGroup(r.data, rows, r.FoldCount(), r.Seed)
	}
	var copies []int32
	if !r.LIBSVMRules {
		if copies, err = validate.GroupCopies(ctx, r.Job, source.X); err != nil {
			return split, err
		}
	}
	return validate.Split{Folds: validate.Deal(r.data, rows, copies, r.FoldCount(), r.Seed)}, nil
}
